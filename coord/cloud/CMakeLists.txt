resv_library(cloud USES resv_config resv_process resv_http resv_view
  PkgConfig::libcrypto PkgConfig::expat)
