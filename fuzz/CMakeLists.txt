lockstep_library(harness
  case/case.cpp case/case_files.cpp case/case_json.cpp
  ops/allowed.cpp ops/draw.cpp ops/operand.cpp ops/probes.cpp ops/product_table.cpp ops/truth.cpp
  ops/work.cpp
  ops/families/arithmetic.cpp ops/families/convolution.cpp ops/families/families.cpp
  ops/families/functions.cpp ops/families/indexing.cpp ops/families/matmul.cpp
  ops/families/movement.cpp ops/families/normalisation.cpp ops/families/pooling.cpp
  ops/families/reduction.cpp ops/families/resize.cpp
  judge/allowance.cpp judge/confirm.cpp judge/diagnosis.cpp judge/edges.cpp judge/extent.cpp
  judge/compiled.cpp judge/finding.cpp judge/losses.cpp
  judge/heat_map.cpp judge/judge.cpp judge/party.cpp judge/pattern.cpp judge/prover.cpp
  judge/regions.cpp judge/results.cpp judge/tally.cpp judge/values.cpp
  record/known.cpp record/measured.cpp record/outcome.cpp record/record.cpp
  search/generate/case_builder.cpp search/generate/generator.cpp search/generate/large_cases.cpp
  search/generate/networks.cpp search/generate/sweep.cpp search/generate/values.cpp
  search/shrink/edit_shapes.cpp search/shrink/edit_steps.cpp search/shrink/edit_values.cpp
  search/shrink/shrink.cpp
  runners/compiling.cpp runners/engine_runner.cpp runners/local_worker.cpp runners/process.cpp
  runners/tracing.cpp
  runners/outside/adapter.cpp runners/outside/declaration.cpp runners/outside/model_calls.cpp
  runners/outside/outside_runner.cpp
  runners/outside/size_rule.cpp runners/outside/tensor_json.cpp runners/outside/traits.cpp
  runners/process/protocol.cpp runners/process/remote_worker.cpp runners/process/serve.cpp
  campaign/campaign.cpp campaign/causes.cpp campaign/check.cpp campaign/crew.cpp
  campaign/finding_folder.cpp campaign/investigate.cpp campaign/known_review.cpp campaign/sequence.cpp
  baseline/baseline.cpp baseline/changes.cpp baseline/diff.cpp baseline/keeper.cpp
  precision/causes.cpp precision/cure.cpp precision/dry_run.cpp precision/effects.cpp
  precision/elements.cpp precision/mixed_run.cpp precision/narrow_sums.cpp precision/network.cpp precision/study.cpp
  report/heat_map_svg.cpp report/html.cpp report/junit.cpp report/precision.cpp
  report/precision_plots.cpp report/quoting.cpp report/terminal.cpp
  library/function.cpp library/proof_count.cpp library/testing.cpp)
# At -O2, GCC 12 leaves its loops scalar.
set_source_files_properties(precision/elements.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_link_libraries(lockstep_harness PUBLIC lockstep::common rapidcheck PRIVATE Threads::Threads)

if(LOCKSTEP_PROGRAM)
  add_subdirectory(onnx)
endif()

lockstep_tests(harness
  SOURCES tests/arithmetic_test.cpp
          tests/baseline_test.cpp tests/bounds_test.cpp tests/campaign_test.cpp
          tests/case_files_test.cpp tests/compiled_test.cpp tests/generator_test.cpp tests/judge_test.cpp
          tests/probes_test.cpp tests/regions_test.cpp tests/round_trip_test.cpp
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
