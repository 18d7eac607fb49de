cmake_minimum_required(VERSION 3.25)
project(lockstep VERSION 0.1.0 LANGUAGES CXX)

option(LOCKSTEP_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LOCKSTEP_NATIVE "Let the CPU engine use this machine's vector instructions" ON)
option(LOCKSTEP_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(LOCKSTEP_LIBFUZZER "Link the file readers with libFuzzer; needs Clang" OFF)

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(fmt REQUIRED)
if(LOCKSTEP_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

add_subdirectory(common)
add_subdirectory(engine_cpu)
add_subdirectory(engine_gl)
add_subdirectory(fuzz)
add_subdirectory(tools)
