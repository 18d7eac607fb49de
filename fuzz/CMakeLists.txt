lockstep_library(harness
  baseline/baseline.cpp baseline/changes.cpp baseline/diff.cpp baseline/keeper.cpp
  campaign/campaign.cpp campaign/check.cpp campaign/crew.cpp campaign/investigate.cpp
  campaign/local_worker.cpp
  case/analysis.cpp case/case.cpp case/case_files.cpp case/from_json.cpp case/limits.cpp
  case/to_json.cpp
  generate/draw.cpp generate/generator.cpp generate/program_builder.cpp generate/recipes.cpp
  generate/large_programs.cpp generate/sweep.cpp generate/values.cpp
  generate/recipes/elementwise.cpp generate/recipes/movement.cpp generate/recipes/pooling.cpp
  generate/recipes/products.cpp generate/recipes/reduction.cpp
  judge/confirm.cpp judge/engine_runner.cpp judge/judge.cpp judge/memory.cpp judge/tally.cpp
  judge/edges.cpp judge/heat_map.cpp judge/leniency.cpp judge/pattern.cpp judge/values.cpp
  library/recorder.cpp library/testing.cpp
  outside/adapter.cpp outside/declaration.cpp outside/outside_runner.cpp outside/tensor_json.cpp
  outside/traits.cpp
  process/process.cpp process/protocol.cpp process/remote_worker.cpp process/serve.cpp
  reference/allowed.cpp reference/arithmetic.cpp reference/functions.cpp reference/glsl.cpp
  reference/movement.cpp
  reference/normalisation.cpp reference/pooling.cpp reference/products.cpp reference/reduction.cpp
  reference/reference.cpp reference/resize.cpp
  report/causes.cpp report/heat_map_svg.cpp report/html.cpp report/junit.cpp report/quoting.cpp
  report/report.cpp report/terminal.cpp
  shrink/edit_program.cpp shrink/edit_shapes.cpp shrink/edit_values.cpp shrink/shrink.cpp)
target_link_libraries(lockstep_harness PUBLIC lockstep::common rapidcheck PRIVATE Threads::Threads)

lockstep_tests(harness
  SOURCES tests/baseline_test.cpp tests/bounds_test.cpp tests/campaign_test.cpp
          tests/case_files_test.cpp tests/generator_test.cpp tests/judge_test.cpp
          tests/round_trip_test.cpp
  LIBRARIES lockstep::harness lockstep::cpu)

if(LOCKSTEP_TESTS)
  add_executable(faulty_worker tests/faulty_worker.cpp)
  lockstep_configure(faulty_worker)
  target_link_libraries(faulty_worker PRIVATE lockstep::harness lockstep::cpu GTest::gmock)
  target_compile_options(faulty_worker PRIVATE -O0)
  target_compile_definitions(harness_tests PRIVATE
    LOCKSTEP_FAULTY_WORKER="$<TARGET_FILE:faulty_worker>")
  add_dependencies(harness_tests faulty_worker)
endif()

lockstep_fuzzer(case_reader tests/case_reader_fuzzer.cpp lockstep::harness)
