resv_library(bench USES resv_client resv_config resv_process resv_view resv_sim PkgConfig::lmdb
  PkgConfig::libcurl PkgConfig::libnghttp2 m)
resv_program(resv-bench resv_bench)
