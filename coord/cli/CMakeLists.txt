resv_library(cli USES resv_client resv_form resv_doctor resv_config resv_route resv_backup resv_agent)
resv_program(resv resv_cli)

set(agent ${PROJECT_BINARY_DIR}/bin/resv-agent)
add_dependencies(resv_cli resv-agent)
set_source_files_properties(submit/run_folder.c PROPERTIES OBJECT_DEPENDS ${agent}
  COMPILE_DEFINITIONS AGENT_FILE="${agent}")
