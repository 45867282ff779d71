resv_library(view USES resv_plan PkgConfig::json-c PkgConfig::libical)
