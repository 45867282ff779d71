resv_library(cli USES resv_client resv_form resv_config resv_route resv_backup)
resv_program(resv resv_cli)
