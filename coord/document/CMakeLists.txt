resv_library(document USES resv_view)
