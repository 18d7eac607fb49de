# The Python package. pip builds it through pyproject.toml; any other build leaves it in python/.

if(NOT SKBUILD)
  set(Python_EXECUTABLE ${LOCKSTEP_PYTHON})
endif()
find_package(Python 3.10 COMPONENTS Interpreter Development.Module QUIET)
find_package(pybind11 CONFIG QUIET)
if(NOT Python_FOUND OR NOT pybind11_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs Python's headers and pybind11")
  endif()
  return()
endif()

Python_add_library(lockstep_python MODULE WITH_SOABI native/fused.cpp native/module.cpp)
lockstep_configure(lockstep_python)
target_link_libraries(lockstep_python PRIVATE
  pybind11::headers lockstep::cpu lockstep::gl lockstep::onnx lockstep::harness)
# Another module in the process may have its own Eigen, protobuf messages or lockstep.
target_link_options(lockstep_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${PROJECT_BINARY_DIR}/python/lockstep)
set_target_properties(lockstep_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden)

if(SKBUILD)
  install(TARGETS lockstep_python DESTINATION lockstep)
  install(TARGETS lockstep DESTINATION lockstep/bin)
  install(DIRECTORY ../adapters ${PROJECT_SOURCE_DIR}/cases/qualification
    DESTINATION lockstep/bin/data
    USE_SOURCE_PERMISSIONS PATTERN node_modules EXCLUDE PATTERN __pycache__ EXCLUDE)
  if(LOCKSTEP_LICENCES)
    install(DIRECTORY ${LOCKSTEP_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
  endif()
  return()
endif()

# Python itself is not built with the sanitizers.
if(LOCKSTEP_SANITIZE)
  set_target_properties(lockstep_python PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lockstep ${package}/bin/lockstep SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS lockstep/*.py lockstep/tasks lockstep/tracing)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
add_test(NAME python
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/tests)
set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
