lockstep_library(common
  api.cpp create.cpp element_format.cpp engine.cpp fields.cpp files.cpp host_tensor.cpp npy.cpp
  op.cpp operators.cpp printing.cpp profiler.cpp safetensors.cpp shape.cpp tensor.cpp text.cpp
  thread_owner.cpp value.cpp
  json/parse.cpp json/print.cpp json/records.cpp
  ops/axes.cpp ops/convolution.cpp ops/elementwise.cpp ops/matmul.cpp ops/movement.cpp
  ops/normalisation.cpp ops/pooling.cpp ops/reduction.cpp ops/resize.cpp ops/window.cpp)
target_link_libraries(lockstep_common PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

lockstep_tests(common
  SOURCES tests/files_test.cpp tests/library_files_test.cpp tests/ops_test.cpp
  LIBRARIES lockstep::common)
lockstep_fuzzer(tensor_reader tests/tensor_reader_fuzzer.cpp lockstep::common)
