resv_library(sched USES resv_config resv_process resv_view resv_series)
