resv_library(cli USES resv_client resv_config resv_storage)
resv_program(resv resv_cli)
