#include "engine_gl/device/api.h"

#include <dlfcn.h>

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

}  // namespace

const EglApi& egl() {
  static const EglApi api = load_egl_api();
  return api;
}

GlApi load_gl_api() {
  GlApi api;
#define LOCKSTEP_LOAD(name) assign(api.name, gl_address("gl" #name), "gl" #name);
  LOCKSTEP_GLES30_FUNCTIONS(LOCKSTEP_LOAD)
  GLint major = 0;
  GLint minor = 0;
  api.GetIntegerv(GL_MAJOR_VERSION, &major);
  api.GetIntegerv(GL_MINOR_VERSION, &minor);
  if (major > 3 || minor > 0) {
    LOCKSTEP_GLES31_FUNCTIONS(LOCKSTEP_LOAD)
  }
#undef LOCKSTEP_LOAD
  return api;
}

}  // namespace lockstep::gl
