resv_library(sched USES resv_core resv_document resv_process resv_series)
