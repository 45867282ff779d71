resv_library(http USES resv_base PkgConfig::libuv PkgConfig::libcurl)
