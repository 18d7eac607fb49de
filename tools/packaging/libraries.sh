# shellcheck shell=bash
# Builds the libraries that a release bundles, from Debian 12's sources. Debian's own builds need its
# glibc, and conda-forge has only some of them for Arm.
# shellcheck disable=SC2154 # tools/release sets $cache and $toolchain.

source_packages=(fmtlib zlib libpng1.6 libjpeg-turbo libexif libzip protobuf rapidcheck)
header_packages=(libeigen3-dev libcli11-dev rapidjson-dev libegl-dev libgles-dev libonnx-dev)

# Leaves each source package in the current folder, under its own name.
fetch_sources() {
  local package
  set_up_apt "$PWD/apt" amd64 deb-src
  for package in "${source_packages[@]}"; do
    (cd apt && apt-get -qq -c apt.conf source --download-only "$package")
    dpkg-source -x apt/"$package"_*.dsc "$package"
  done
  rm -r apt
}

# cmake_install SOURCE OPTION...
cmake_install() {
  cmake -S "$cache/sources/$1" -B "work/$1" -G Ninja --toolchain "$toolchain" -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_INSTALL_PREFIX="$PWD" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache "${@:2}"
  cmake --build "work/$1" --parallel "$(nproc)" --target install
}

# archive NAME COMPILER ARGUMENT... compiles a few files into libNAME.a.
archive() (
  local compilers=$RELEASE_TOOLS/bin/$RELEASE_PROCESSOR-conda-linux-gnu
  mkdir -p "work/$1" && cd "work/$1" || exit
  "$compilers-$2" -c -Os -DNDEBUG -fPIC -ffunction-sections -I"$RELEASE_LIBRARIES/include" "${@:3}"
  "$compilers-ar" rcs "$RELEASE_LIBRARIES/lib/lib$1.a" ./*.o
)

build_libexif() {
  local source=$cache/sources/libexif
  mkdir -p include/libexif work/exif
  cp "$source"/libexif/*.h include/libexif
  # Its configure script would only look for translations.
  echo '#include <stdint.h>' >include/libexif/_stdint.h
  echo '#define GETTEXT_PACKAGE "libexif"' >work/exif/config.h
  archive exif gcc -I. -I"$source" "$source"/libexif/{,*/}*.c
}

build_onnx_messages() {
  mkdir -p include/onnx work/onnx
  cp /usr/include/onnx/onnx_pb.h include/onnx
  # The schema for ONNX-ML only adds opaque types, which lockstep refuses either way. The lite runtime
  # cannot read the text format.
  grep -v LITE_RUNTIME /usr/include/onnx/onnx.proto >work/onnx/onnx-ml.proto
  protoc -Iwork --cpp_out=include onnx/onnx-ml.proto
  archive onnx_proto g++ "$PWD/include/onnx/onnx-ml.pb.cc"
}

copy_licences() {
  local package
  mkdir licences
  for package in "${source_packages[@]}"; do
    cp "$cache/sources/$package/debian/copyright" "licences/$package.txt"
  done
  for package in "${header_packages[@]}" pybind11-dev; do
    cp "/usr/share/doc/$package/copyright" "licences/${package%-dev}.txt"
  done
  cp /usr/share/doc/libstdc++6/copyright licences/libstdc++.txt
  # Debian's files refer to these.
  cp /usr/share/common-licenses/{Apache-2.0,GPL-3,LGPL-2.1,MPL-2.0} licences
}

# Fills the current folder, which is $RELEASE_LIBRARIES.
build_libraries() {
  mkdir -p include lib share/cmake
  cp -r /usr/include/{eigen3,CLI,rapidjson,EGL,KHR,GLES3} include
  cp -r /usr/share/eigen3 share && cp -r /usr/share/cmake/CLI11 share/cmake
  cmake_install fmtlib -DFMT_TEST=OFF -DFMT_DOC=OFF -DCMAKE_BUILD_TYPE=Release
  cp "$cache"/sources/zlib/{zlib,zconf}.h include
  archive z gcc -O2 -DHAVE_UNISTD_H "$cache"/sources/zlib/*.c
  cmake_install libpng1.6 -DPNG_{SHARED,TESTS,EXECUTABLES}=OFF
  cmake_install libjpeg-turbo -D{ENABLE_SHARED,WITH_TURBOJPEG,WITH_SIMD}=OFF
  cmake_install libzip -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF \
    -DENABLE_{GNUTLS,MBEDTLS,OPENSSL,BZIP2,LZMA}=OFF
  cmake_install rapidcheck -DCMAKE_BUILD_TYPE=Release
  build_libexif
  copy_licences
  cmake_install protobuf -Dprotobuf_{BUILD_TESTS,BUILD_PROTOC_BINARIES,WITH_ZLIB}=OFF
  build_onnx_messages
  rm -r work
}
