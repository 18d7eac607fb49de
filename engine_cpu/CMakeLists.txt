lockstep_library(cpu
  blocks.cpp buffers.cpp cpu_engine.cpp strided.cpp threads.cpp workspace.cpp
  kernels/activations.cpp kernels/arithmetic.cpp kernels/convolution.cpp kernels/functions.cpp
  kernels/gemm.cpp kernels/indexing.cpp kernels/logic.cpp kernels/matmul.cpp kernels/movement.cpp
  kernels/normalisation.cpp kernels/pooling.cpp kernels/reduction.cpp kernels/resize.cpp
  kernels/transpose.cpp)
target_link_libraries(lockstep_cpu
  PUBLIC lockstep::common PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> Threads::Threads)

# At -O2, GCC 12 leaves most plain loops scalar. It also warns about its own AVX-512 headers.
target_compile_options(lockstep_cpu PRIVATE
  $<$<CONFIG:Release>:-O3> "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
if(LOCKSTEP_NATIVE AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(lockstep_cpu PRIVATE -march=native)
endif()

lockstep_tests(cpu SOURCES tests/api_test.cpp tests/cpu_engine_test.cpp LIBRARIES lockstep::cpu)
