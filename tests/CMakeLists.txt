pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
if(NOT cmocka_FOUND)
  message(STATUS "cmocka is missing, so there are no tests; scripts/test installs it")
  return()
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  if(name STREQUAL test_paxos)
    target_link_libraries(${name} PRIVATE resv_paxos)
  else()
    target_link_libraries(${name} PRIVATE resv_sim resv_cli resv_daemon)
  endif()
  target_link_libraries(${name} PRIVATE PkgConfig::cmocka resv_warnings)
  target_compile_definitions(${name} PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit)
endforeach()

add_executable(record_tape fuzz/record_tape.c)
target_link_libraries(record_tape PRIVATE resv_sim resv_warnings)

# The tests build these themselves, without sanitizers. This is for the warnings.
add_library(preloads OBJECT e2e/tripwire.c e2e/faulty_host.c)
target_link_libraries(preloads PRIVATE resv_warnings)

# The tests and the demo build these with each MPI's own compiler. This is for the warnings.
pkg_check_modules(mpich QUIET mpich)
if(mpich_FOUND)
  add_library(mpi_sum OBJECT ../examples/mpi_sum.c e2e/mpich_finalize.c)
  target_include_directories(mpi_sum SYSTEM PRIVATE ${mpich_INCLUDE_DIRS})
  target_link_libraries(mpi_sum PRIVATE resv_warnings)
endif()

# Without RESV_FUZZ they are only compiled, so that they keep up with the code.
file(GLOB fuzzers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds fuzz/seeds/*)
foreach(name ${fuzzers} messages)
  if(RESV_FUZZ)
    add_executable(fuzz_${name} fuzz/${name}.c)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT fuzz/${name}.c)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE resv_cli resv_daemon resv_warnings)
endforeach()

# pytest comes from the system's packages, whatever other Python is first in PATH.
find_program(PYTHON python3 HINTS /usr/bin)
add_test(NAME layers COMMAND ${PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/layers.py ${PROJECT_BINARY_DIR}/lib)
if(RESV_SANITIZE)
  set(marks "not heavy")
  # These spend most of their time starting programs, which is several times as slow there.
  set(left_out --ignore-glob=*/test_*site*.py --ignore-glob=*/test_kills.py --ignore-glob=*/test_chaos.py
    --ignore-glob=*/test_incomplete.py --ignore-glob=*/test_maintenance.py
    --ignore-glob=*/test_release.py --ignore-glob=*/test_help.py --ignore-glob=*/test_page_*.py)
endif()
add_test(NAME end_to_end COMMAND ${PYTHON} -m pytest -q -rs --durations=10 -n 6 --dist loadgroup -m "${marks}"
  ${left_out}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(end_to_end PROPERTIES LABELS end_to_end TIMEOUT 1800 RUN_SERIAL ON
  ENVIRONMENT "RESV_BIN=${PROJECT_BINARY_DIR}/bin;PYTHONDONTWRITEBYTECODE=1")

if(RESV_SANITIZE)
  add_test(NAME simulator COMMAND resv-sim --seed 5001 --runs 300)
else()
  add_test(NAME simulator COMMAND resv-sim --seed 1 --runs 3000)
endif()
add_test(NAME model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/model/check)
add_test(NAME breaks COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/breaks/check ${PROJECT_BINARY_DIR}/breaks)
add_test(NAME fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run ${PROJECT_BINARY_DIR}/fuzz)
set_tests_properties(simulator PROPERTIES LABELS simulator)
set_tests_properties(model breaks fuzz PROPERTIES LABELS proof)
