resv_library(daemon USES resv_web resv_storage resv_net resv_sched resv_hooks resv_cloud resv_patch)
resv_program(resvd resv_daemon)
