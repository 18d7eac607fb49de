#include "engine_gl/device/api.h"

#include <dlfcn.h>

#include <cstring>

#include "common/text.h"

namespace lockstep::gl {
namespace {

template <class Function>
void assign(Function& function, auto address, const char* name) {
  if (address == nullptr) throw DeviceError(fmt::format("the GL driver has no {}", name));
  function = reinterpret_cast<Function>(address);
}

EglApi load_egl_api() {
  // Never closed: drivers keep threads and exit handlers.
  void* library = dlopen("libEGL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw DeviceError(fmt::format(
        "cannot load EGL ({}); on Debian, install libegl-mesa0, libegl1 and libgl1-mesa-dri",
        dlerror()));
  }
  EglApi api;
#define LOCKSTEP_LOAD(name) assign(api.name, dlsym(library, "egl" #name), "egl" #name);
  LOCKSTEP_EGL_FUNCTIONS(LOCKSTEP_LOAD)
#undef LOCKSTEP_LOAD
  return api;
}

/// Before EGL 1.5, core functions may only be in the GLES library itself.
void* gl_address(const char* name) {
  if (const auto address = egl().GetProcAddress(name)) return reinterpret_cast<void*>(address);
  void* library = dlopen("libGLESv2.so.2", RTLD_NOW | RTLD_LOCAL);
  return library == nullptr ? nullptr : dlsym(library, name);
}

/// That of an extension for indexed draw buffers, or null.
const char* indexed_suffix(const GlApi& api) {
  const auto* names = reinterpret_cast<const char*>(api.GetString(GL_EXTENSIONS));
  const auto has = [&](const char* name) {
    return names != nullptr && std::strstr(names, name) != nullptr;
  };
  return has("GL_OES_draw_buffers_indexed")   ? "OES"
         : has("GL_EXT_draw_buffers_indexed") ? "EXT"
                                              : nullptr;
}

}  // namespace

const EglApi& egl() {
  static const EglApi api = load_egl_api();
  return api;
}

GlApi load_gl_api() {
  GlApi api;
#define LOCKSTEP_LOAD(name) assign(api.name, gl_address("gl" #name), "gl" #name);
  LOCKSTEP_GLES30_FUNCTIONS(LOCKSTEP_LOAD)
  const GLint version = 10 * api.integer(GL_MAJOR_VERSION) + api.integer(GL_MINOR_VERSION);
  if (version < 30) throw DeviceError("the context is older than OpenGL ES 3.0");
  if (version >= 31) {
    LOCKSTEP_GLES31_FUNCTIONS(LOCKSTEP_LOAD)
  }
#undef LOCKSTEP_LOAD
  if (const char* suffix = version >= 32 ? "" : indexed_suffix(api)) {
    const auto load = [&](auto& function, const std::string& name) {
      assign(function, gl_address((name + suffix).c_str()), name.c_str());
    };
    load(api.Enablei, "glEnablei");
    load(api.Disablei, "glDisablei");
    load(api.ColorMaski, "glColorMaski");
  }
  return api;
}

void GlApi::mask_colours(const std::array<bool, 4>& lanes) const {
  const auto [red, green, blue, alpha] = lanes;
  ColorMaski != nullptr ? ColorMaski(0, red, green, blue, alpha)
                        : ColorMask(red, green, blue, alpha);
}

}  // namespace lockstep::gl
