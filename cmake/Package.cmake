# Installs the libraries for find_package and pkg-config, and sets up CPack.

include(CMakePackageConfigHelpers)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lockstep)
set(pkgconfig_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# Each library has its own file of targets, so that a user needs only what that library needs.
function(lockstep_install name requires libraries)
  if(NOT TARGET lockstep_${name})
    return()
  endif()
  install(TARGETS lockstep_${name} EXPORT ${name} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${name} NAMESPACE lockstep:: DESTINATION ${config_folder})
  get_target_property(folder lockstep_${name} SOURCE_DIR)
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
  configure_file(cmake/library.pc.in lockstep-${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lockstep-${name}.pc DESTINATION ${pkgconfig_folder})
endfunction()

lockstep_install(common fmt "")
lockstep_install(cpu lockstep-common -pthread)
lockstep_install(gl lockstep-common -l${CMAKE_DL_LIBS})
lockstep_install(onnx lockstep-cpu "-lonnx_proto -lprotobuf -lexif -ljpeg -lpng -lzip")
lockstep_install(harness lockstep-common "-lrapidcheck -pthread")

configure_file(cmake/lockstepConfig.cmake.in lockstepConfig.cmake @ONLY)
write_basic_package_version_file(lockstepConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/lockstepConfig.cmake
  ${PROJECT_BINARY_DIR}/lockstepConfigVersion.cmake DESTINATION ${config_folder})

# The component `command` is what a release's archive holds.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME command)
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
if(LOCKSTEP_LICENCES)
  install(DIRECTORY ${LOCKSTEP_LICENCES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
endif()

if(LOCKSTEP_PROGRAM)
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(lockstep PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  install(TARGETS lockstep)
  install(PROGRAMS tools/lab TYPE BIN RENAME lockstep-lab)
  install(DIRECTORY cases/qualification cases/baselines DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep)
  install(DIRECTORY tools/adapters cases/known DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep
    USE_SOURCE_PERMISSIONS PATTERN node_modules EXCLUDE PATTERN __pycache__ EXCLUDE)
endif()

if(LOCKSTEP_NATIVE)
  file(WRITE ${PROJECT_BINARY_DIR}/refuse.cmake "message(FATAL_ERROR \"This build has this machine's "
    "own instructions. Use: cmake --workflow --preset package\")")
  set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_BINARY_DIR}/refuse.cmake)
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The lockstep project" CACHE STRING "The package's maintainer")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libc6, libstdc++6, libfmt-dev, libonnx-dev, libprotobuf-dev, libexif-dev, libjpeg-dev, \
libpng-dev, libzip-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libegl1, libgles2, librapidcheck-dev")
if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
endif()
include(CPack)
