resv_library(client USES resv_patch resv_view resv_process HIDES resv_net)
