# shellcheck shell=bash
# Shared by the scripts beside it: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# shellcheck disable=SC2034 # The scripts use it.
build_packages=(
  g++ cmake ninja-build ccache
  libeigen3-dev libfmt-dev rapidjson-dev libcli11-dev librapidcheck-dev
  libonnx-dev libprotobuf-dev libexif-dev libjpeg-dev libpng-dev libzip-dev
  libgtest-dev libgmock-dev libegl-dev libgles-dev libegl-mesa0 libgl1-mesa-dri
)
# shellcheck disable=SC2034
python_packages=(python3-dev pybind11-dev)

refuse() {
  echo "lockstep: $*" >&2
  exit 2
}

# Without dpkg, a package is recognised by a program or header that it provides.
is_installed() {
  if command -v dpkg-query >/dev/null; then
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
    return
  fi
  case $1 in
    ninja-build) command -v ninja >/dev/null ;;
    glslang-tools) command -v glslangValidator >/dev/null ;;
    pkgconf) command -v pkg-config >/dev/null ;;
    python3-numpy) python3 -c 'import numpy' 2>/dev/null ;;
    python3-pytest) python3 -c 'import pytest' 2>/dev/null ;;
    python3-dev) command -v python3-config >/dev/null ;;
    pybind11-dev) [[ -d /usr/include/pybind11 ]] ;;
    libeigen3-dev) has_header eigen3/Eigen/Core ;;
    libfmt-dev) has_header fmt/core.h ;;
    rapidjson-dev) has_header rapidjson/reader.h ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    librapidcheck-dev) has_header rapidcheck.h ;;
    libonnx-dev) has_header onnx/common/version.h ;;
    libprotobuf-dev) has_header google/protobuf/message.h ;;
    libexif-dev) has_header libexif/exif-data.h ;;
    libjpeg-dev) has_header jpeglib.h ;;
    libpng-dev) has_header png.h ;;
    libzip-dev) has_header zip.h ;;
    openssh-client) command -v ssh >/dev/null ;;
    dropbear-bin) command -v dropbearkey >/dev/null ;;
    libnss-wrapper) compgen -G '/usr/lib*/libnss_wrapper.so' >/dev/null ;;
    procps) command -v pkill >/dev/null ;;
    libonnx-testdata) [[ -d /usr/share/libonnx-testdata ]] ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libegl-dev) has_header EGL/egl.h ;;
    libgles-dev) has_header GLES3/gl31.h ;;
    ccache | *mesa*) true ;; # Not needed to build; the program itself reports a missing driver.
    *) command -v "$1" >/dev/null ;;
  esac
}

has_header() {
  echo "#include <$1>" | "${CXX:-c++}" -std=c++20 -E -x c++ - >/dev/null 2>&1
}

install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  ((EUID == 0)) || as_root=(sudo)
  if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-env}" >/dev/null; then
    echo "lockstep: install these first (the names are Debian's): ${missing[*]}" >&2
    return 1
  fi
  installed_any=1
  echo "lockstep: installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# copy_sources DIR copies all that a build needs, so that a bug can be planted there.
copy_sources() {
  tar -c -C "$root" --exclude=node_modules CMakeLists.txt CMakePresets.json LICENSE cases cmake \
    common engine_cpu engine_gl examples fuzz tools | tar -x -C "$1"
}

# build PRESET [TARGET]. All output goes to standard error, and there is none when up to date.
build() (
  local preset=$1 target=${2:-all} folder=build strict=OFF
  cd "$root" || exit
  [[ $preset == default ]] || folder=build/$preset
  [[ ${LOCKSTEP_STRICT:-} ]] && strict=ON
  # A build that was set up before a package came has left some part out.
  if [[ ! -f $folder/build.ninja || $strict == ON || ${installed_any:-} ]]; then
    cmake --preset "$preset" --log-level=WARNING -DCMAKE_COMPILE_WARNING_AS_ERROR=$strict >/dev/null
  fi
  # A dry run takes the check of globs for work to do, unless the manifest has another name.
  if ! ninja -C "$folder" build.ninja &>/dev/null ||
    [[ $(ninja -C "$folder" -f "$root/$folder/build.ninja" -n "$target") != *"no work to do"* ]]; then
    cmake --build --preset "$preset" --target "$target" >&2
  fi
)
