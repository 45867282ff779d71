find_library(ROARING roaring REQUIRED)
resv_library(base USES ${ROARING} HIDES PkgConfig::icu-uc PkgConfig::inih PRIVATE_HEADERS host_syntax.h)
