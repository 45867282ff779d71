resv_library(proto USES resv_base resv_generated)
