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
foreach(package libuv libzmq libprotobuf-c lmdb json-c libical libcrypto expat libnghttp2
    libmicrohttpd icu-uc inih)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl>=7.86)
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
# In the order of their layers: a library may use only those above it.
add_subdirectory(coord/base)
add_subdirectory(proto)
add_subdirectory(storage)
add_subdirectory(coord/plan)
add_subdirectory(coord/core)
add_subdirectory(coord/process)
add_subdirectory(coord/http)
add_subdirectory(coord/series)
add_subdirectory(coord/patch)
add_subdirectory(coord/view)
add_subdirectory(coord/config)
add_subdirectory(coord/net)
add_subdirectory(coord/sched)
add_subdirectory(coord/cloud)
add_subdirectory(coord/hooks)
add_subdirectory(coord/client)
add_subdirectory(coord/web)
add_subdirectory(coord/daemon)
add_subdirectory(coord/cli)
add_subdirectory(sim)
add_subdirectory(bench)

include(packaging/Install.cmake)

enable_testing()
add_subdirectory(tests)
