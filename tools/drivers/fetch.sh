# shellcheck shell=bash
# Unpacks Debian 12's packages into a cache, leaving the system's apt state and Mesa alone.
# To get newer versions, delete the cache.

drivers=${XDG_CACHE_HOME:-$HOME/.cache}/lockstep/drivers

debian_mirror() {
  # shellcheck disable=SC2016 # apt expands it.
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p | grep .
}

# set_up_apt FOLDER ARCHITECTURE [TYPE] gives apt a state of its own, which FOLDER/apt.conf selects.
# TYPE is deb, or deb-src for source packages.
set_up_apt() {
  local folder=$1 architecture=$2 type=${3:-deb} mirror
  if ! mirror=$(debian_mirror); then
    echo "lockstep: apt knows no Debian mirror; this needs Debian, after an \`apt-get update\`" >&2
    return 1
  fi
  mkdir -p "$folder"/{lists,archives}/partial || return
  printf "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror %s main\n" \
    bookworm bookworm-backports >"$folder/sources.list"
  # This is read after the system's settings, so it keeps their proxy and can drop their hooks.
  cat >"$folder/apt.conf" <<END
Dir::State "$folder"; Dir::State::status "/dev/null"; Dir::Cache "$folder";
Dir::Etc { SourceList "$folder/sources.list"; SourceParts "/dev/null"; };
Dir::Etc { Preferences "/dev/null"; PreferencesParts "/dev/null"; };
#clear APT::Update;
#clear APT::Architectures;
APT { Architecture "$architecture"; Install-Recommends "false"; Sandbox::User "$(id -un)"; };
END
  apt-get -qq -c "$folder/apt.conf" update --error-on=any
}

# unpack FOLDER ARCHITECTURE SUITE PACKAGE... unpacks those, and all that they need, in FOLDER/root.
unpack() {
  local folder=$1 suite=$3 package
  set_up_apt "$folder" "$2" && mkdir "$folder/root" || return
  apt-get -qq -c "$folder/apt.conf" install --download-only -t "$suite" "${@:4}" || return
  for package in "$folder"/archives/*.deb; do
    dpkg -x "$package" "$folder/root" && dpkg-deb -W "$package" >>"$folder/root/versions" || return
  done
}

# fetch NAME ARCHITECTURE SUITE PACKAGE... makes $drivers/NAME, whole or not at all. A function
# arrange_NAME, if there is one, first runs in the new folder.
fetch() (
  local name=$1
  [[ -d $drivers/$name ]] && exit
  echo "lockstep: fetching $name into $drivers" >&2
  mkdir -p "$drivers" && work=$(mktemp -d "$drivers/.$name.XXXXXX") || exit
  trap 'rm -rf "$work"' EXIT
  unpack "$work" "${@:2}" >&2 && cd "$work/root" &&
    { ! declare -F "arrange_$name" >/dev/null || "arrange_$name"; } &&
    { mv -T "$work/root" "$drivers/$name" || [[ -d $drivers/$name ]]; } && exit
  echo "lockstep: could not fetch $name (${*:4}, from $3 for $2)" >&2
  exit 1
)

fetch_lavapipe() { fetch lavapipe amd64 bookworm mesa-vulkan-drivers; }

# The manifest names the library by the path at which it would be installed.
arrange_lavapipe() { sed -i 's|/usr/lib/[^"]*/||' usr/share/vulkan/icd.d/lvp_icd*.json; }

mesa_packages=(libegl1 libgles2 libegl-mesa0 mesa-drm-shim)

fetch_mesa25() {
  fetch mesa25 amd64 bookworm-backports "${mesa_packages[@]}" mesa-vulkan-drivers
}

fetch_mesa25_arm64() {
  fetch mesa25_arm64 arm64 bookworm-backports "${mesa_packages[@]}" python3
}

fetch_qemu() { fetch qemu amd64 bookworm qemu-user-static; }

# The other processors' emulators would take 350 MB.
arrange_qemu() { mv usr/bin/qemu-aarch64-static . && rm -r usr; }

# The security updates, which `unpack` does not see, have a Chromium whose libEGL is a stub.
fetch_angle() { fetch angle amd64 bookworm chromium-common; }

# Gives the libraries the names that programs open. ANGLE looks for SwiftShader beside itself.
arrange_angle() {
  local from=usr/lib/chromium
  if ! grep -qs eglGetPlatformDisplay $from/libEGL.so; then
    echo "lockstep: $(grep chromium-common versions) has no real libEGL" >&2
    return 1
  fi
  mv $from/{libEGL.so,libGLESv2.so,libvk_swiftshader.so,vk_swiftshader_icd.json,libvulkan.so.1} . &&
    ln -s libEGL.so libEGL.so.1 && ln -s libGLESv2.so libGLESv2.so.2 && rm -r ./*/
}
