find_library(ROARING roaring REQUIRED)
resv_library(base USES ${ROARING})
