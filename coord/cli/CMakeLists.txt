resv_library(cli USES resv_client resv_sched resv_storage)
resv_program(resv resv_cli)
