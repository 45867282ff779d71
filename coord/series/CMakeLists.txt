resv_library(series USES resv_proto PkgConfig::libical)
