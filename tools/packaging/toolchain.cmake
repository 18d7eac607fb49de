# conda-forge's compilers, which link against glibc 2.28, with the static libraries of libraries.sh.
# tools/release sets the three variables.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{RELEASE_PROCESSOR})
set(compilers $ENV{RELEASE_TOOLS}/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${compilers}-gcc)
set(CMAKE_CXX_COMPILER ${compilers}-g++)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The system's own headers and libraries would bring in its newer glibc.
set(libraries $ENV{RELEASE_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH ${libraries} $ENV{RELEASE_PYTHON})
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_INIT "-isystem ${libraries}/include -ffunction-sections -pthread")
endforeach()
# RapidCheck relies on other headers for this one, which they no longer include from GCC 13 on.
string(APPEND CMAKE_CXX_FLAGS_INIT " -include cstdint")

# glibc itself stays shared, since a static one cannot load the system's EGL.
foreach(kind EXE MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
    "-L${libraries}/lib -static-libstdc++ -static-libgcc -Wl,--gc-sections")
endforeach()
