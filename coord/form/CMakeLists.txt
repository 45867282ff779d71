resv_library(form USES resv_client resv_document)
