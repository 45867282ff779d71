# resv_library(NAME [USES library...] [HIDES library...] [PRIVATE_HEADERS file...])
#
# Makes resv_NAME of the .c files in and below this folder, or below FOLDER. Its headers are included
# as "NAME/file.h". A library sees only the headers of those that it uses, and none of their private
# ones, so a wrong include fails to build. What it HIDES, its own users do not see.
function(resv_library name)
  cmake_parse_arguments(ARG "NO_SUBFOLDERS" "FOLDER" "USES;HIDES;PRIVATE_HEADERS" ${ARGN})
  cmake_path(APPEND CMAKE_CURRENT_SOURCE_DIR ${ARG_FOLDER} OUTPUT_VARIABLE folder)
  foreach(used ${ARG_USES} ${ARG_HIDES})
    if(used MATCHES "^resv_" AND NOT TARGET ${used})
      message(FATAL_ERROR "resv_${name} uses ${used}, which comes after it. Calls go one way only.")
    endif()
  endforeach()

  set(glob GLOB_RECURSE)
  if(ARG_NO_SUBFOLDERS)
    set(glob GLOB)
  endif()
  file(${glob} sources CONFIGURE_DEPENDS ${folder}/*.c)
  file(${glob} headers CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")

  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(REMOVE_RECURSE ${root})
  file(MAKE_DIRECTORY ${root}/public ${root}/private)
  foreach(header ${headers})
    set(link ${root}/public/${name}/${header})
    if(header IN_LIST ARG_PRIVATE_HEADERS)
      set(link ${root}/private/${name}/${header})
    endif()
    cmake_path(GET link PARENT_PATH parent)
    file(MAKE_DIRECTORY ${parent})
    file(CREATE_LINK ${folder}/${header} ${link} SYMBOLIC)
  endforeach()

  add_library(resv_${name} STATIC ${sources})
  set_target_properties(resv_${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_include_directories(resv_${name} PUBLIC ${root}/public PRIVATE ${root}/private)
  target_link_libraries(resv_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_HIDES} resv_warnings)
endfunction()

# resv_program(PROGRAM LIBRARY...): this folder's main.c, as bin/PROGRAM.
function(resv_program program)
  add_executable(${program} main.c)
  target_link_libraries(${program} PRIVATE ${ARGN} resv_warnings)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
