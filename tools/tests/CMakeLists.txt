# The first Python on the PATH may be one without NumPy.
function(has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(LOCKSTEP_PYTHON python3 VALIDATOR has_numpy)
if(NOT LOCKSTEP_PYTHON)
  set(LOCKSTEP_PYTHON /usr/bin/python3) # Where tools/test will put one.
endif()

lockstep_tests(cli END_TO_END
  SOURCES baseline_test.cpp cli_test.cpp devices_test.cpp docs_test.cpp layers_test.cpp
          messages_test.cpp nightly_test.cpp node_cases_test.cpp outside_test.cpp tune_test.cpp
  LIBRARIES lockstep_campaigns)
target_compile_definitions(cli_tests PRIVATE LOCKSTEP_PYTHON="${LOCKSTEP_PYTHON}"
  LOCKSTEP_PROGRAM="$<TARGET_FILE:lockstep>" LOCKSTEP_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(cli_tests lockstep)

lockstep_tests(sweep END_TO_END
  SOURCES sweep_test.cpp LIBRARIES lockstep::harness lockstep::cpu lockstep::gl)
lockstep_tests(library
  SOURCES accuracy_test.cpp compile_test.cpp custom_kernel_test.cpp graph_test.cpp library_test.cpp
  LIBRARIES lockstep::harness lockstep::cpu lockstep::gl)

lockstep_tests(model END_TO_END
  SOURCES decoder_test.cpp inconclusive_test.cpp input_files_test.cpp large_models_test.cpp
  model_command_test.cpp model_export_test.cpp model_files_test.cpp model_numbers_test.cpp model_test.cpp
  output_files_test.cpp precision_test.cpp quantised_models_test.cpp
  LIBRARIES lockstep_campaigns lockstep::cpu lockstep::gl lockstep::onnx onnx_proto protobuf)
target_compile_definitions(model_tests PRIVATE ONNX_ML ONNX_NAMESPACE=onnx
  LOCKSTEP_PYTHON="${LOCKSTEP_PYTHON}" LOCKSTEP_PROGRAM="$<TARGET_FILE:lockstep>"
  LOCKSTEP_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(model_tests lockstep)

lockstep_tests(conversion END_TO_END
  SOURCES conversion_test.cpp LIBRARIES lockstep::cpu lockstep::onnx onnx_proto protobuf)
target_compile_definitions(conversion_tests PRIVATE ONNX_ML ONNX_NAMESPACE=onnx
  LOCKSTEP_PROGRAM="$<TARGET_FILE:lockstep>")
add_dependencies(conversion_tests lockstep)

add_test(NAME cases COMMAND lockstep check ${PROJECT_SOURCE_DIR}/cases/regressions
  ${PROJECT_SOURCE_DIR}/cases/tfjs ${PROJECT_SOURCE_DIR}/cases/engines ${PROJECT_SOURCE_DIR}/cases/torch
  ${PROJECT_SOURCE_DIR}/cases/lowerings ${PROJECT_SOURCE_DIR}/cases/paths)
add_test(NAME cases.lowerings COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/each-lowering-has-a-case)
foreach(driver llvmpipe softpipe)
  add_test(NAME qualify.${driver} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/qualify
    $<TARGET_FILE:lockstep> ${PROJECT_SOURCE_DIR}/cases/baselines/${driver}.json)
endforeach()
add_test(NAME fuzz COMMAND lockstep fuzz --seed 1 --cases 1000)
add_test(NAME fuzz.short COMMAND lockstep fuzz --seed 11 --cases 200)
lockstep_quick_test(fuzz.short lockstep)
add_test(NAME fuzz.onnx COMMAND lockstep fuzz --seed 6 --cases 1000 --engines cpu --filter [A-Z]*)
add_test(NAME fuzz.compiled COMMAND lockstep fuzz --seed 7 --cases 50 --set compile=true)
add_test(NAME fuzz.passes COMMAND lockstep fuzz --seed 8 --cases 290 --engines cpu --set compile=true)
add_test(NAME fuzz.quantised
  COMMAND lockstep fuzz --seed 13 --cases 400 --ops dequantise,integer_matmul,integer_conv2d)
add_test(NAME fuzz.baked
  COMMAND lockstep fuzz --seed 4 --cases 60 --set bake_work=0 --set tile_work=0)

# The same on Mesa's interpreter, whose arithmetic differs, and on ES 3.0 with no float targets.
set(softpipe GALLIUM_DRIVER=softpipe LIBGL_ALWAYS_SOFTWARE=1)
set(es30 MESA_GLES_VERSION_OVERRIDE=3.0 MESA_EXTENSION_OVERRIDE=-GL_EXT_color_buffer_float)
add_test(NAME sweep.softpipe COMMAND sweep_tests --gtest_brief=1 --gtest_filter=-*Baked*)
add_test(NAME fuzz.softpipe COMMAND lockstep fuzz --seed 2 --cases 300)
add_test(NAME fuzz.compiled.softpipe COMMAND lockstep fuzz --seed 9 --cases 60 --set compile=true)
add_test(NAME fuzz.es30 COMMAND lockstep fuzz --seed 3 --cases 300)
add_test(NAME fuzz.baked.es30
  COMMAND lockstep fuzz --seed 10 --cases 40 --set bake_work=0 --set tile_work=0)
add_test(NAME interop.es30 COMMAND interop_tests --gtest_brief=1)
set_tests_properties(qualify.softpipe sweep.softpipe fuzz.softpipe fuzz.compiled.softpipe
  PROPERTIES ENVIRONMENT "${softpipe}")
set_tests_properties(fuzz.es30 fuzz.baked.es30 interop.es30 PROPERTIES ENVIRONMENT "${es30}")

# The plan that hardware gets, since the renderer is unknown, with the worst that GL allows.
add_test(NAME qualify.hardware COMMAND lockstep check --engines gl --device hostile:FakeGPU)
add_test(NAME fuzz.hardware COMMAND lockstep fuzz --seed 5 --cases 200 --device hostile:FakeGPU)
set_tests_properties(qualify.hardware fuzz.hardware
  PROPERTIES ENVIRONMENT "force_gl_renderer=FakeGPU;LIBGL_ALWAYS_SOFTWARE=1")
add_test(NAME fuzz.nvidia
  COMMAND lockstep fuzz --seed 12 --cases 200 --ops conv2d,matmul --set tile_work=0 --device hostile:NVIDIA)
set_tests_properties(fuzz.nvidia
  PROPERTIES ENVIRONMENT "force_gl_renderer=NVIDIA;LIBGL_ALWAYS_SOFTWARE=1")

# Each shader that a test builds is kept, and then shown to Khronos's reference compiler.
add_test(NAME shaders.clear COMMAND ${CMAKE_COMMAND} -E rm -rf ${LOCKSTEP_SHADER_DIR})
add_test(NAME shaders.validate
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/validate-shaders ${LOCKSTEP_SHADER_DIR})
set_tests_properties(shaders.clear PROPERTIES FIXTURES_SETUP shaders)
set_tests_properties(shaders.validate PROPERTIES FIXTURES_CLEANUP shaders)
lockstep_keep_shaders(
  cli sweep cases qualify.llvmpipe qualify.hardware
  fuzz fuzz.baked fuzz.compiled sweep.softpipe fuzz.softpipe fuzz.es30 fuzz.baked.es30)

add_test(NAME planted COMMAND ${PROJECT_SOURCE_DIR}/tools/mutants --check)

# The examples are built as users build them, against the installed package. This target only shows
# them to the linter.
file(GLOB examples ${PROJECT_SOURCE_DIR}/examples/*.cpp)
add_library(examples OBJECT EXCLUDE_FROM_ALL ${examples})
lockstep_configure(examples)
target_link_libraries(examples PRIVATE lockstep::harness lockstep::cpu lockstep::gl lockstep::onnx)
if(LOCKSTEP_INSTALL AND NOT LOCKSTEP_SANITIZE)
  add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try-package ${PROJECT_BINARY_DIR})
  add_test(NAME lab COMMAND ${LOCKSTEP_PYTHON} -B -m pytest -q -p no:cacheprovider
    ${CMAKE_CURRENT_SOURCE_DIR}/lab_test.py)
  set_tests_properties(lab PROPERTIES ENVIRONMENT BUILD=${PROJECT_BINARY_DIR})
endif()
