# How every library, program and test of the project is built.

set(CMAKE_CXX_EXTENSIONS OFF)

find_program(LOCKSTEP_CCACHE ccache)
if(LOCKSTEP_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, other checkouts of the same sources share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      ${LOCKSTEP_CCACHE})
endif()

# Under CMAKE_UNITY_BUILD, a folder is one unit. Most of a file's time goes to the headers and the
# templates that its neighbours have too. So a folder's private names must all differ.
function(lockstep_unite_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^/].*\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${target}/${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# lockstep_unit(TARGET NAME [OPTIMISE LEVEL] FOLDERS FOLDER...) makes one unit of the target's sources
# in these folders and their subfolders. Release builds compile those sources at LEVEL, such as -O1.
# A FOLDER is relative to the current source directory, and may also be "." or a single file.
# Call it after lockstep_configure. Where two calls name the same source, the later call wins.
function(lockstep_unit target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" OPTIMISE FOLDERS)
  string(MAKE_C_IDENTIFIER "${target}/${name}" group)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^/].*\\.cpp$")
  set(members)
  foreach(folder IN LISTS arg_FOLDERS)
    set(found)
    foreach(source IN LISTS sources)
      cmake_path(IS_PREFIX folder ${source} inside)
      if(inside OR folder STREQUAL ".")
        list(APPEND found ${source})
      endif()
    endforeach()
    if(NOT found)
      message(FATAL_ERROR "lockstep_unit: ${target} has no sources in ${folder}")
    endif()
    list(APPEND members ${found})
  endforeach()
  set_source_files_properties(${members} PROPERTIES UNITY_GROUP ${group})

  # CMake leaves a source with options of its own out of its unit, so the unit's file gets the level.
  if(CMAKE_UNITY_BUILD)
    set(members ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx)
  endif()
  set_source_files_properties(${members} PROPERTIES
    COMPILE_OPTIONS "$<$<CONFIG:Release>:${arg_OPTIMISE}>")
endfunction()

function(lockstep_configure target)
  lockstep_unite_by_folder(${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt)
  # Option structs are meant to be initialised in part.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
  if(LOCKSTEP_SANITIZE)
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE ${sanitizers})
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC ${sanitizers})
  endif()
endfunction()

# lockstep_library(NAME SOURCE...) defines lockstep_NAME and its alias lockstep::NAME.
function(lockstep_library name)
  add_library(lockstep_${name} ${ARGN})
  add_library(lockstep::${name} ALIAS lockstep_${name})
  lockstep_configure(lockstep_${name})
  target_include_directories(lockstep_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  # Position-independent, so that the static libraries can go into somebody's shared one.
  target_compile_options(lockstep_${name} PRIVATE -fno-semantic-interposition)
  set_target_properties(lockstep_${name} PROPERTIES
    EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  # As part of another project, only what that links is built.
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT LOCKSTEP_INSTALL)
    set_target_properties(lockstep_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# lockstep_embed(VARIABLE NAME FOLDER EXTENSION) writes the folder's files as C++ initialisers to NAME
# in the current binary directory, and sets VARIABLE to that path.
function(lockstep_embed variable name folder extension)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${folder} -DEXTENSION=${extension} -DOUTPUT=${output} -P ${script}
    DEPENDS ${script} DEPFILE ${output}.d
    COMMENT "Embedding ${name}")
  set(${variable} ${output} PARENT_SCOPE)
endfunction()

# lockstep_quick_test(TEST TARGET) adds a test, and the target that it runs, to the few that
# `tools/test --sanitize` builds and runs.
function(lockstep_quick_test test target)
  if(NOT TARGET quick_tests)
    add_custom_target(quick_tests)
  endif()
  add_dependencies(quick_tests ${target})
  set_property(TEST ${test} APPEND PROPERTY LABELS quick)
endfunction()

# lockstep_tests(NAME [END_TO_END] SOURCES ... LIBRARIES ...) builds NAME_tests and runs it in CTest.
# Unit tests also run under the sanitizers; END_TO_END tests would take too long there.
function(lockstep_tests name)
  if(NOT LOCKSTEP_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg END_TO_END "" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${arg_SOURCES})
  lockstep_configure(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  # Tests spend their time in the libraries; optimising them would only slow the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
  if(NOT arg_END_TO_END)
    lockstep_quick_test(${name} ${name}_tests)
  endif()
endfunction()

# lockstep_fuzzer(NAME SOURCE LIBRARY) builds a libFuzzer target. Other builds only compile it.
function(lockstep_fuzzer name source library)
  if(LOCKSTEP_LIBFUZZER)
    add_executable(${name}_fuzzer ${source})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  elseif(LOCKSTEP_TESTS)
    add_library(${name}_fuzzer OBJECT ${source})
  else()
    return()
  endif()
  lockstep_configure(${name}_fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE ${library})
endfunction()

set(LOCKSTEP_SHADER_DIR ${PROJECT_BINARY_DIR}/shaders)

# lockstep_keep_shaders(TEST...) has the shaders that these tests build validated afterwards.
function(lockstep_keep_shaders)
  if(LOCKSTEP_TESTS)
    set_property(TEST ${ARGN} APPEND PROPERTY
      ENVIRONMENT LOCKSTEP_SHADER_DIR=${LOCKSTEP_SHADER_DIR})
    set_property(TEST ${ARGN} APPEND PROPERTY FIXTURES_REQUIRED shaders)
  endif()
endfunction()
