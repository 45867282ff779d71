resv_library(backup USES resv_config resv_storage)
