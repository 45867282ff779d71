resv_library(net USES resv_config PkgConfig::libuv)
