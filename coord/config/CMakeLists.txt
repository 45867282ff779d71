resv_library(config USES resv_sched resv_document PkgConfig::libzmq)
