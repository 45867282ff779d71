resv_library(web USES resv_client resv_config PkgConfig::libmicrohttpd)
file(GLOB page CONFIGURE_DEPENDS page/*)
set_source_files_properties(routes.c PROPERTIES OBJECT_DEPENDS "${page}"
  COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/page")
