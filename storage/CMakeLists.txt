resv_library(storage USES resv_proto PkgConfig::lmdb)
