# The sources of a target are those of its folders, since a folder has one job.
function(sources_in result)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE found RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${patterns})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# What a user's own kernels and functions need. It has no use for protobuf.
sources_in(harness case reference check generate shrink backends record report library fused)
lockstep_library(harness ${harness})
lockstep_unit(lockstep_harness reference OPTIMISE -O2 FOLDERS reference)
lockstep_unit(lockstep_harness cases OPTIMISE -O2 FOLDERS check generate backends case/case.cpp)
lockstep_unit(lockstep_harness elements OPTIMISE -O2 FOLDERS check/compare.cpp check/error_test.cpp)
# At -O2, GCC 12 leaves these loops scalar.
lockstep_unit(lockstep_harness samples OPTIMISE -O3 FOLDERS reference/noise.cpp check/group_sums.cpp)
lockstep_unit(lockstep_harness records OPTIMISE -Og FOLDERS case/case_files.cpp case/case_json.cpp shrink backends/adapter record report library)
lockstep_unit(lockstep_harness fused OPTIMISE -O1 FOLDERS fused)
target_compile_definitions(lockstep_harness PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(lockstep_harness PUBLIC lockstep::common rapidcheck PRIVATE Threads::Threads)

if(NOT LOCKSTEP_PROGRAM)
  return()
endif()

# What only the command needs. Its time goes to the engines and the reference.
sources_in(campaigns onnx workers campaign baseline precision conversion)
add_library(lockstep_campaigns STATIC ${campaigns})
lockstep_configure(lockstep_campaigns)
lockstep_unit(lockstep_campaigns models OPTIMISE -Og FOLDERS onnx)
lockstep_unit(lockstep_campaigns runs OPTIMISE -Og FOLDERS workers campaign baseline precision)
# At -O2, GCC 12 leaves these loops scalar.
lockstep_unit(lockstep_campaigns elements OPTIMISE -O3 FOLDERS precision/elements.cpp)
lockstep_unit(lockstep_campaigns conversions OPTIMISE -Og FOLDERS conversion)
lockstep_unit(lockstep_campaigns distances OPTIMISE -O2 FOLDERS conversion/elements.cpp)
target_link_libraries(lockstep_campaigns PUBLIC lockstep::harness lockstep::onnx PRIVATE Threads::Threads)

lockstep_tests(harness
  SOURCES tests/arithmetic_test.cpp
          tests/baseline_test.cpp tests/bounds_test.cpp tests/campaign_test.cpp
          tests/case_files_test.cpp tests/checker_test.cpp tests/compiled_test.cpp
          tests/generator_test.cpp tests/probes_test.cpp tests/regions_test.cpp tests/round_trip_test.cpp
          tests/html_test.cpp tests/rounding_test.cpp
  LIBRARIES lockstep_campaigns lockstep::cpu)

if(LOCKSTEP_TESTS)
  add_executable(faulty_worker tests/faulty_worker.cpp)
  lockstep_configure(faulty_worker)
  target_link_libraries(faulty_worker PRIVATE lockstep_campaigns lockstep::cpu GTest::gmock)
  target_compile_options(faulty_worker PRIVATE -O0)
  target_compile_definitions(harness_tests PRIVATE
    LOCKSTEP_FAULTY_WORKER="$<TARGET_FILE:faulty_worker>")
  add_dependencies(harness_tests faulty_worker)
endif()

lockstep_fuzzer(case_reader tests/case_reader_fuzzer.cpp lockstep::harness)
