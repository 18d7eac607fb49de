lockstep_embed(examples path_examples.inc ${PROJECT_SOURCE_DIR}/cases/paths jsonl)
add_executable(lockstep ${examples}
  bench/measure.cpp bench/workloads.cpp
  cli/accuracy.cpp cli/bench.cpp cli/checking.cpp cli/diff_models.cpp cli/driver_probe.cpp
  cli/engines.cpp cli/fuzzing.cpp cli/help.cpp cli/joining.cpp
  cli/listing.cpp cli/main.cpp cli/model_inputs.cpp cli/models.cpp
  cli/model_cases.cpp cli/options.cpp cli/output.cpp cli/output_files.cpp cli/precision.cpp
  cli/qualify.cpp cli/run.cpp cli/setting_help.cpp
  cli/tune.cpp cli/whole_models.cpp cli/worker_commands.cpp cli/workloads.cpp)
lockstep_configure(lockstep)
target_include_directories(lockstep PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(lockstep PRIVATE
  lockstep::cpu lockstep::gl lockstep::onnx lockstep_campaigns CLI11::CLI11)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The commands spend their time in the libraries.
lockstep_unit(lockstep commands OPTIMISE -Og FOLDERS .)

# The program finds the qualification suite and the adapters by its own place, both here and once installed.
file(RELATIVE_PATH data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
target_compile_definitions(lockstep PRIVATE LOCKSTEP_DATA_FROM_PROGRAM="${data}")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/data)
foreach(folder cases/qualification tools/adapters)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/data/${name} SYMBOLIC)
endforeach()

lockstep_fuzzer(model_reader tests/model_reader_fuzzer.cpp "lockstep::onnx;lockstep::cpu")

if(LOCKSTEP_TESTS)
  add_subdirectory(tests)
endif()
if(LOCKSTEP_TESTS OR SKBUILD)
  add_subdirectory(python)
endif()
