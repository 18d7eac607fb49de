#include "engine_gl/device/api.h"

#include <dlfcn.h>

#include <atomic>
#include <cstring>

#include "common/base/process_owner.h"
#include "common/base/text.h"

namespace lockstep::gl {
namespace {

template <class Function>
void assign(Function& function, auto address, const char* name) {
  if (address == nullptr) throw DeviceError(fmt::format("the GL driver has no {}", name));
  function = reinterpret_cast<Function>(address);
}

/// The process that loaded EGL, once one has.
std::atomic<const ProcessOwner*> egl_loader = nullptr;

EglApi load_egl_api() {
  // Never closed: drivers keep threads and exit handlers.
  void* library = dlopen("libEGL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw DeviceError(fmt::format(
        "cannot load EGL ({}); on Debian, install libegl-mesa0, libegl1 and libgl1-mesa-dri",
        dlerror()));
  }
  static const ProcessOwner this_process;
  egl_loader = &this_process;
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

/// Not what the engine needs, but what an application that shares its context may have used.
void load_extensions(GlApi& api, GLint version) {
  const auto* names = reinterpret_cast<const char*>(api.GetString(GL_EXTENSIONS));
  const auto has = [&](const char* name) {
    return names != nullptr && std::strstr(names, name) != nullptr;
  };
  const auto load = [](auto& function, const std::string& name) {
    assign(function, gl_address(name.c_str()), name.c_str());
  };
  const char* indexed = version >= 32                        ? ""
                        : has("GL_OES_draw_buffers_indexed") ? "OES"
                        : has("GL_EXT_draw_buffers_indexed") ? "EXT"
                                                             : nullptr;
  if (indexed != nullptr) {
    load(api.Enablei, fmt::format("glEnablei{}", indexed));
    load(api.Disablei, fmt::format("glDisablei{}", indexed));
    load(api.ColorMaski, fmt::format("glColorMaski{}", indexed));
  }
  if (has("GL_OES_viewport_array")) load(api.ViewportIndexedfv, "glViewportIndexedfvOES");

  constexpr GLenum pack_reverse_row_order = 0x93A4;
  constexpr GLenum first_clip_distance = 0x3000;
  if (has("GL_ANGLE_pack_reverse_row_order"))
    api.more_pixel_store.push_back(pack_reverse_row_order);
  for (GLenum plane = 0; plane < 8 && has("GL_EXT_clip_cull_distance"); ++plane)
    api.more_capabilities.push_back(first_clip_distance + plane);
}

}  // namespace

bool is_driver_inherited() noexcept {
  const ProcessOwner* loader = egl_loader;
  return loader != nullptr && !loader->is_here();
}

const EglApi& egl() {
  if (is_driver_inherited()) {
    throw DeviceError(
        "GL cannot be used after a fork of a process that has used it; start the child with exec "
        "(in Python, with the \"spawn\" method), or fork before the first GL engine is made");
  }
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
  load_extensions(api, version);
  return api;
}

std::vector<ActiveUniform> active_uniforms(const GlApi& gl, GLuint program) {
  GLint count = 0;
  gl.GetProgramiv(program, GL_ACTIVE_UNIFORMS, &count);
  std::vector<ActiveUniform> uniforms;
  for (GLint i = 0; i < count; ++i) {
    std::array<char, 128> name{};
    GLint length = 0;
    GLenum type = 0;
    gl.GetActiveUniform(program, i, name.size(), nullptr, &length, &type, name.data());
    uniforms.push_back({name.data(), type, gl.GetUniformLocation(program, name.data())});
  }
  return uniforms;
}

void GlApi::mask_colours(const std::array<bool, 4>& lanes, GLuint buffer) const {
  const auto [red, green, blue, alpha] = lanes;
  ColorMaski != nullptr ? ColorMaski(buffer, red, green, blue, alpha)
                        : ColorMask(red, green, blue, alpha);
}

void GlApi::set_viewport(const std::array<GLfloat, 4>& box) const {
  const auto whole = [&](int at) { return static_cast<GLint>(box.at(at)); };
  ViewportIndexedfv != nullptr ? ViewportIndexedfv(0, box.data())
                               : Viewport(whole(0), whole(1), whole(2), whole(3));
}

}  // namespace lockstep::gl
