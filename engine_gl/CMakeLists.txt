lockstep_embed(embedded glsl_files.inc ${CMAKE_CURRENT_SOURCE_DIR}/glsl glsl)

lockstep_library(gl
  draw.cpp gl_engine.cpp interop.cpp launch.cpp tape.cpp workspace.cpp
  compiler/shader_compiler.cpp ${embedded}
  device/api.cpp device/context.cpp device/device.cpp device/discovery.cpp device/displays.cpp
  device/host_state.cpp device/model.cpp device/object.cpp device/program.cpp
  device/program_cache.cpp device/program_store.cpp device/receipts.cpp device/texture.cpp
  hostile/hazards.cpp hostile/layer.cpp hostile/rewrite.cpp hostile/tokens.cpp
  kernels/chain.cpp kernels/convolution.cpp kernels/custom.cpp kernels/elementwise.cpp
  kernels/attention.cpp kernels/indexing.cpp kernels/quantised.cpp
  kernels/matmul.cpp kernels/movement.cpp kernels/normalisation.cpp kernels/pooling.cpp
  kernels/reduction.cpp kernels/resize.cpp
  memory/constant.cpp memory/layout.cpp memory/texture_pool.cpp
  planning/baking.cpp planning/products.cpp planning/reduction.cpp planning/regions.cpp
  planning/settings.cpp planning/textures.cpp planning/weights.cpp
  probe/builtins.cpp probe/raw_draw.cpp probe/traps.cpp
  tuning/search.cpp tuning/tuned_plan.cpp tuning/tuner.cpp)
lockstep_unit(lockstep_gl all FOLDERS .)
target_include_directories(lockstep_gl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(lockstep_gl SYSTEM PRIVATE
  ${LOCKSTEP_EGL_INCLUDE} ${LOCKSTEP_GLES_INCLUDE})
target_link_libraries(lockstep_gl PUBLIC lockstep::common PRIVATE ${CMAKE_DL_LIBS})

lockstep_tests(gl
  SOURCES tests/failure_test.cpp tests/fork_test.cpp tests/hostile_test.cpp tests/layout_test.cpp
          tests/limits_test.cpp tests/memory_test.cpp tests/paths_test.cpp tests/program_store_test.cpp
          tests/tuning_test.cpp
  LIBRARIES lockstep::gl)
lockstep_keep_shaders(gl)

lockstep_tests(interop SOURCES tests/interop_test.cpp LIBRARIES lockstep::gl EGL GLESv2)
lockstep_keep_shaders(interop)
