pkg_check_modules(libssl REQUIRED IMPORTED_TARGET GLOBAL libssl)
resv_library(net USES resv_config PkgConfig::libuv
  HIDES resv_process PkgConfig::libssl PkgConfig::libcrypto PkgConfig::munge
  PRIVATE_HEADERS resolver.h)
