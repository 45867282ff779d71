resv_library(core USES resv_plan)
