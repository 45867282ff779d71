resv_library(plan USES resv_proto)
