resv_library(process USES resv_base PkgConfig::libuv)
