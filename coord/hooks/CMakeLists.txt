resv_library(hooks USES resv_config resv_process resv_view resv_http)
