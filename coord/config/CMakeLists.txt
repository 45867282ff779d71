resv_library(config USES resv_core resv_view PkgConfig::libzmq)
