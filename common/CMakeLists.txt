lockstep_library(common
  api.cpp engine.cpp fields.cpp files.cpp host_tensor.cpp npy.cpp op.cpp shape.cpp text.cpp
  value.cpp
  ops/axes.cpp ops/convolution.cpp ops/elementwise.cpp ops/matmul.cpp ops/movement.cpp
  ops/normalisation.cpp ops/pooling.cpp ops/reduction.cpp ops/resize.cpp ops/window.cpp)

lockstep_tests(common SOURCES tests/files_test.cpp tests/ops_test.cpp LIBRARIES lockstep::common)
lockstep_fuzzer(npy_reader tests/npy_reader_fuzzer.cpp lockstep::common)
