resv_library(doctor USES resv_client resv_config PRIVATE_HEADERS checks.h)
