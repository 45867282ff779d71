resv_library(route USES resv_sched)
