find_package(CLI11 REQUIRED)

add_executable(lockstep
  bench/measure.cpp bench/workloads.cpp cli/bench.cpp
  cli/engines.cpp cli/judging.cpp cli/listing.cpp cli/main.cpp cli/output.cpp cli/run.cpp
  cli/workers.cpp)
lockstep_configure(lockstep)
target_link_libraries(lockstep PRIVATE lockstep::cpu lockstep::gl lockstep::harness CLI11::CLI11)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Parsing a command line needs no optimiser, and CLI11 would keep it busy for half a minute.
set_source_files_properties(cli/main.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")

if(LOCKSTEP_TESTS)
  add_subdirectory(tests)
endif()
