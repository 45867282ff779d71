resv_library(client USES resv_proto)
