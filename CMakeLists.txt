cmake_minimum_required(VERSION 3.25)
project(lockstep VERSION 0.3.0 LANGUAGES CXX
  DESCRIPTION "Tensor engines on OpenGL ES 3 and Eigen, and a differential fuzzer for them")

include(CMakeDependentOption)
include(GNUInstallDirs)

find_package(fmt REQUIRED)
find_path(LOCKSTEP_RAPIDJSON_INCLUDE rapidjson/reader.h REQUIRED)
find_package(Threads REQUIRED)

# Each part is built if what it needs is there. The GL engine needs only the Khronos headers.
find_path(LOCKSTEP_EGL_INCLUDE EGL/egl.h)
find_path(LOCKSTEP_GLES_INCLUDE GLES3/gl31.h)
find_path(LOCKSTEP_ONNX_INCLUDE onnx/onnx_pb.h)
find_path(LOCKSTEP_PNG_INCLUDE png.h)
find_path(LOCKSTEP_JPEG_INCLUDE jpeglib.h)
find_path(LOCKSTEP_EXIF_INCLUDE libexif/exif-data.h)
find_path(LOCKSTEP_ZIP_INCLUDE zip.h)
find_package(Eigen3 3.4 QUIET NO_MODULE)
find_package(rapidcheck QUIET)
find_package(CLI11 QUIET)
find_package(GTest QUIET)
cmake_dependent_option(LOCKSTEP_GL "Build lockstep::gl" ON
  "LOCKSTEP_EGL_INCLUDE;LOCKSTEP_GLES_INCLUDE" OFF)
cmake_dependent_option(LOCKSTEP_CPU "Build lockstep::cpu" ON Eigen3_FOUND OFF)
cmake_dependent_option(LOCKSTEP_ONNX "Build lockstep::onnx" ON
  "LOCKSTEP_CPU;LOCKSTEP_ONNX_INCLUDE;LOCKSTEP_PNG_INCLUDE;LOCKSTEP_JPEG_INCLUDE;LOCKSTEP_EXIF_INCLUDE;LOCKSTEP_ZIP_INCLUDE"
  OFF)
cmake_dependent_option(LOCKSTEP_HARNESS "Build lockstep::harness" ON rapidcheck_FOUND OFF)
cmake_dependent_option(LOCKSTEP_PROGRAM "Build the lockstep command" ${PROJECT_IS_TOP_LEVEL}
  "LOCKSTEP_GL;LOCKSTEP_CPU;LOCKSTEP_ONNX;LOCKSTEP_HARNESS;CLI11_FOUND" OFF)
cmake_dependent_option(LOCKSTEP_TESTS "Build the tests" ON "LOCKSTEP_PROGRAM;GTest_FOUND" OFF)
message(STATUS "lockstep: GL ${LOCKSTEP_GL}, CPU ${LOCKSTEP_CPU}, ONNX ${LOCKSTEP_ONNX}, "
  "harness ${LOCKSTEP_HARNESS}, program ${LOCKSTEP_PROGRAM}, tests ${LOCKSTEP_TESTS}")

if(SKBUILD AND NOT LOCKSTEP_PROGRAM)
  message(FATAL_ERROR "The Python package needs every part; docs/installing.md lists their libraries")
endif()

option(LOCKSTEP_INSTALL "Add the rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(LOCKSTEP_NATIVE "Build the CPU engine for this machine alone" OFF)
option(LOCKSTEP_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(LOCKSTEP_LIBFUZZER "Link the file readers with libFuzzer; needs Clang" OFF)
set(LOCKSTEP_LICENCES "" CACHE PATH "The licences of the libraries that are linked statically")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
include(cmake/Targets.cmake)
if(LOCKSTEP_TESTS)
  enable_testing()
endif()

add_subdirectory(common)
if(LOCKSTEP_ONNX)
  add_subdirectory(common/onnx)
endif()
if(LOCKSTEP_CPU)
  add_subdirectory(engine_cpu)
endif()
if(LOCKSTEP_GL)
  add_subdirectory(engine_gl)
endif()
if(LOCKSTEP_HARNESS)
  add_subdirectory(fuzz)
endif()
if(LOCKSTEP_PROGRAM)
  add_subdirectory(tools)
endif()
if(LOCKSTEP_INSTALL)
  include(cmake/Package.cmake)
endif()
