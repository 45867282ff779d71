resv_library(patch USES resv_plan resv_series PRIVATE_HEADERS edit.h)
