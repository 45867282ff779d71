resv_library(net USES resv_config PkgConfig::libuv HIDES resv_process PRIVATE_HEADERS resolver.h)
