# resv_library(NAME FOLDER [USES library...]): every .c file in FOLDER, included as "NAME/file.h".
# A library sees only the headers of those that it uses, so a wrong include fails to build.
function(resv_library name folder)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${include_root}/${name} SYMBOLIC)
  add_library(resv_${name} STATIC ${sources})
  target_include_directories(resv_${name} PUBLIC ${include_root})
  target_link_libraries(resv_${name} PUBLIC ${ARG_USES} PRIVATE resv_warnings)
endfunction()

# resv_program(PROGRAM FOLDER LIBRARY): FOLDER/main.c, in bin/.
function(resv_program program folder library)
  add_executable(${program} ${PROJECT_SOURCE_DIR}/${folder}/main.c)
  target_link_libraries(${program} PRIVATE ${library} resv_warnings)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
