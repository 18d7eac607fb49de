lockstep_library(common
  base/element_type.cpp base/fields.cpp base/files.cpp base/process_owner.cpp base/text.cpp
  base/value.cpp
  tensor/host_tensor.cpp tensor/printing.cpp tensor/read_only.cpp tensor/rounding.cpp
  tensor/shape.cpp
  ops/axes.cpp ops/convolution.cpp ops/elementwise.cpp ops/indexing.cpp ops/matmul.cpp
  ops/movement.cpp ops/normalisation.cpp ops/op.cpp ops/pooling.cpp ops/quantised.cpp
  ops/reduction.cpp ops/resize.cpp ops/window.cpp
  engine/arithmetic.cpp engine/create.cpp engine/engine.cpp engine/profiler.cpp engine/tensor.cpp
  engine/thread_owner.cpp
  graph/executor.cpp graph/graph.cpp graph/recorder.cpp graph/sources.cpp
  compile/arena.cpp compile/compile.cpp compile/folding.cpp compile/fusion.cpp compile/layout.cpp
  compile/moves.cpp compile/plan.cpp compile/rewriter.cpp
  formats/other_models.cpp
  formats/element_format.cpp formats/graph_read.cpp formats/graph_write.cpp formats/json_parse.cpp
  formats/json_print.cpp formats/npy.cpp formats/safetensors.cpp formats/stored_tensor.cpp
  import/builder.cpp import/constant.cpp import/host_steps.cpp import/model_graph.cpp
  import/overflow.cpp import/quantised.cpp
  import/stand_ins.cpp import/wide.cpp import/words.cpp)
target_include_directories(lockstep_common SYSTEM PRIVATE ${LOCKSTEP_RAPIDJSON_INCLUDE})
lockstep_unit(lockstep_common per_call FOLDERS base tensor ops engine graph)
lockstep_unit(lockstep_common per_file OPTIMISE -O1 FOLDERS compile formats import)
# At -O2, GCC 12 leaves this loop scalar.
lockstep_unit(lockstep_common rounding OPTIMISE -O3 FOLDERS tensor/rounding.cpp)

lockstep_tests(common
  SOURCES tests/element_type_test.cpp tests/files_test.cpp tests/json_test.cpp
          tests/library_files_test.cpp tests/ops_test.cpp
  LIBRARIES lockstep::common)
lockstep_fuzzer(tensor_reader tests/tensor_reader_fuzzer.cpp lockstep::common)
