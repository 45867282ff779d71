resv_library(web USES resv_client resv_form resv_doctor resv_config PkgConfig::libmicrohttpd PkgConfig::libcrypto)
file(GLOB embedded CONFIGURE_DEPENDS page/* openapi.json)
set_source_files_properties(files.c PROPERTIES OBJECT_DEPENDS "${embedded}"
  COMPILE_DEFINITIONS WEB_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
