cmake_minimum_required(VERSION 3.20)
project(resv LANGUAGES C)

option(RESV_WERROR "Treat warnings as errors" OFF)
option(RESV_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RESV_FUZZ "Build the fuzzers; needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:--as-needed)
if(RESV_SANITIZE OR RESV_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(RESV_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_library(resv_warnings INTERFACE)
target_compile_options(resv_warnings INTERFACE
  -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-nonliteral
  -Wno-missing-field-initializers $<$<BOOL:${RESV_WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)
foreach(package libuv libzmq libprotobuf-c lmdb json-c libical libcurl libcrypto expat libnghttp2
    libmicrohttpd)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
find_library(ROARING roaring REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated_root ${PROJECT_BINARY_DIR}/protobuf)
file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/*.proto ${PROJECT_SOURCE_DIR}/bench/*.proto)
foreach(proto ${protos})
  get_filename_component(name ${proto} NAME_WE)
  list(APPEND generated ${generated_root}/generated/${name}.pb-c.c
                        ${generated_root}/generated/${name}.pb-c.h)
endforeach()
file(MAKE_DIRECTORY ${generated_root}/generated)
add_custom_command(OUTPUT ${generated} DEPENDS ${protos}
  COMMAND ${PROTOC_C} -I${PROJECT_SOURCE_DIR}/proto -I${PROJECT_SOURCE_DIR}/bench
    --c_out=${generated_root}/generated ${protos})
add_library(resv_generated STATIC ${generated})
target_include_directories(resv_generated SYSTEM PUBLIC ${generated_root})
target_link_libraries(resv_generated PUBLIC PkgConfig::libprotobuf-c)

include(cmake/Library.cmake)
resv_library(base coord/base USES ${ROARING})
resv_library(proto proto USES resv_base resv_generated)
resv_library(plan coord/plan USES resv_proto)
resv_library(core coord/core USES resv_plan)
resv_library(storage storage USES resv_proto PkgConfig::lmdb)
resv_library(config coord/config USES resv_core resv_render PkgConfig::libzmq)
resv_library(process coord/process USES resv_base PkgConfig::libuv)
resv_library(series coord/series USES resv_proto PkgConfig::libical)
resv_library(render coord/render USES resv_plan PkgConfig::json-c)
resv_library(net coord/net USES resv_config PkgConfig::libuv)
resv_library(sched coord/sched USES resv_config resv_process resv_render resv_series)
resv_library(http coord/http USES resv_base PkgConfig::libuv PkgConfig::libcurl)
resv_library(cloud coord/cloud USES resv_config resv_process resv_http resv_render
  PkgConfig::libcrypto PkgConfig::expat)
resv_library(hooks coord/hooks USES resv_config resv_process resv_render resv_http)
resv_library(web coord/web USES resv_process resv_render PkgConfig::libmicrohttpd)
file(GLOB page CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/coord/web/page/*)
set_source_files_properties(coord/web/routes.c PROPERTIES OBJECT_DEPENDS "${page}"
  COMPILE_DEFINITIONS PAGE_FOLDER="${PROJECT_SOURCE_DIR}/coord/web/page")
resv_library(daemon coord/daemon USES resv_web resv_storage resv_net resv_sched resv_hooks resv_cloud resv_series)
resv_program(resvd coord/daemon resv_daemon)
resv_library(client coord/client USES resv_proto)
resv_library(cli coord/cli USES resv_client resv_sched resv_storage)
resv_program(resv coord/cli resv_cli)
resv_library(sim sim USES resv_core)
resv_program(resv-sim sim resv_sim)
target_link_libraries(resv-sim PRIVATE resv_render)

resv_library(bench bench USES resv_client resv_config resv_process resv_render resv_sim PkgConfig::lmdb
  PkgConfig::libnghttp2 m)
resv_program(resv-bench bench resv_bench)

include(packaging/Install.cmake)

enable_testing()
add_subdirectory(tests)
