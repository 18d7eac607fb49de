lockstep_library(cpu
  buffers.cpp cpu_engine.cpp grids.cpp instructions.cpp loop.cpp strided.cpp tape.cpp
  threads.cpp workspace.cpp
  kernels/attention.cpp kernels/convolution.cpp kernels/elementwise.cpp kernels/epilogue.cpp kernels/gradients.cpp
  kernels/images.cpp kernels/indexing.cpp kernels/lines.cpp kernels/matmul.cpp kernels/movement.cpp
  kernels/normalisation.cpp kernels/pooling.cpp kernels/products.cpp kernels/quantised.cpp
  kernels/reduction.cpp kernels/resize.cpp kernels/transpose.cpp)
target_link_libraries(lockstep_cpu PUBLIC lockstep::common PRIVATE Threads::Threads)
# At -O2, GCC 12 leaves most plain loops scalar.
lockstep_unit(lockstep_cpu all OPTIMISE -O3 FOLDERS .)

# lockstep_routines(NAME FLAG...) builds vector/ once more, for one set of instructions.
function(lockstep_routines name)
  set(target lockstep_routines_${name})
  add_library(${target} OBJECT
    vector/elementwise.cpp vector/products.cpp vector/quantised.cpp vector/routines.cpp
    vector/rows.cpp vector/sweeps.cpp)
  lockstep_configure(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON EXCLUDE_FROM_ALL ON)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE LOCKSTEP_INSTRUCTIONS=${name} Eigen=Eigen_${name})
  # Optimised in every build, for the reason in packets.h. GCC warns about its own AVX-512 headers.
  target_compile_options(${target} PRIVATE
    ${ARGN} $<IF:$<BOOL:${LOCKSTEP_SANITIZE}>,-O1,-O3> -ffp-contract=off -fno-math-errno
    -fno-trapping-math -Wno-ignored-attributes
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
  target_sources(lockstep_cpu PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

if(LOCKSTEP_NATIVE AND NOT CMAKE_CROSSCOMPILING)
  lockstep_routines(baseline -march=native)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  lockstep_routines(baseline)
  lockstep_routines(avx2 -mavx2 -mfma)
  lockstep_routines(avx512 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  target_compile_definitions(lockstep_cpu PRIVATE LOCKSTEP_X86_ROUTINES)
  if(LOCKSTEP_TESTS AND NOT LOCKSTEP_SANITIZE)
    add_test(NAME routines_share_no_code COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/share-no-code
      $<TARGET_OBJECTS:lockstep_routines_avx2> $<TARGET_OBJECTS:lockstep_routines_avx512>
      COMMAND_EXPAND_LISTS)
  endif()
else()
  lockstep_routines(baseline)
endif()

lockstep_tests(cpu SOURCES tests/api_test.cpp tests/cpu_engine_test.cpp LIBRARIES lockstep::cpu)
