#include "engine_gl/device/context.h"

#include <array>

#include "common/text.h"

namespace lockstep::gl {
namespace {

bool has_extension(EGLDisplay display, std::string_view name) {
  const char* all = egl().QueryString(display, EGL_EXTENSIONS);
  return all != nullptr &&
         fmt::format(" {} ", all).find(fmt::format(" {} ", name)) != std::string::npos;
}

template <class Function>
Function extension_function(const char* name) {
  return reinterpret_cast<Function>(egl().GetProcAddress(name));
}

[[noreturn]] void egl_failed(const char* doing) {
  throw DeviceError(fmt::format("cannot {} (EGL error {:#x})", doing, egl().GetError()));
}

EGLContext create_context(EGLDisplay display, bool reports_resets) {
  // A surface type of 0 accepts every config; the default asks for windows.
  constexpr std::array<EGLint, 5> wanted{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE,
                                         0, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  egl().ChooseConfig(display, wanted.data(), &config, 1, &count);
  const std::array<EGLint, 5> attributes{
      EGL_CONTEXT_CLIENT_VERSION, 3,
      reports_resets ? EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT : EGL_NONE,
      EGL_LOSE_CONTEXT_ON_RESET_EXT, EGL_NONE};
  return egl().CreateContext(display, count > 0 ? config : nullptr, EGL_NO_CONTEXT,
                             attributes.data());
}

}  // namespace

std::vector<EGLDisplay> candidate_displays() {
  std::vector<EGLDisplay> displays;
  const auto get_display =
      extension_function<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT");
  if (has_extension(EGL_NO_DISPLAY, "EGL_EXT_platform_device")) {
    std::array<EGLDeviceEXT, 32> devices{};
    EGLint count = 0;
    extension_function<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT")(devices.size(),
                                                                        devices.data(), &count);
    for (EGLint i = 0; i < count; ++i) {
      displays.push_back(get_display(EGL_PLATFORM_DEVICE_EXT, devices.at(i), nullptr));
    }
  }
  if (displays.empty()) {
    displays.push_back(has_extension(EGL_NO_DISPLAY, "EGL_MESA_platform_surfaceless")
                           ? get_display(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr)
                           : egl().GetDisplay(EGL_DEFAULT_DISPLAY));
  }
  return displays;
}

// The display is never terminated: other contexts in the process may share it.
void Context::Destroy::operator()(EGLContext context) const {
  if (egl().GetCurrentContext() == context) {
    egl().MakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  }
  egl().DestroyContext(display, context);
}

Context::Context(EGLDisplay display) : handle_(nullptr, Destroy{display}) {
  if (display == EGL_NO_DISPLAY) throw DeviceError("EGL finds no driver");
  if (egl().Initialize(display, nullptr, nullptr) == EGL_FALSE) egl_failed("start the EGL driver");
  egl().BindAPI(EGL_OPENGL_ES_API);

  if (has_extension(display, "EGL_EXT_create_context_robustness")) {
    handle_.reset(create_context(display, true));
  }
  const bool reports_resets = handle_ != nullptr;
  if (!handle_) handle_.reset(create_context(display, false));
  if (!handle_) egl_failed("create an OpenGL ES 3 context");

  use();
  gl_ = load_gl_api();
  if (reports_resets) {
    gl_.GetGraphicsResetStatus = extension_function<GLenum (*)()>("glGetGraphicsResetStatusEXT");
  }
}

const GlApi* Context::try_use() noexcept {
  const bool current = egl().GetCurrentContext() == handle_.get() ||
                       egl().MakeCurrent(handle_.get_deleter().display, EGL_NO_SURFACE,
                                         EGL_NO_SURFACE, handle_.get()) == EGL_TRUE;
  return current ? &gl_ : nullptr;
}

const GlApi& Context::use() {
  if (try_use() == nullptr) egl_failed("make the GL context current");
  return gl_;
}

void Context::check(const char* doing) {
  if (!failure_.empty()) throw DeviceError(failure_);
  const GLenum error = use().GetError();
  if (error == GL_NO_ERROR) return;
  if (error == GL_OUT_OF_MEMORY) throw OutOfMemory(fmt::format("GL ran out of memory {}", doing));
  constexpr GLenum context_lost = 0x0507;
  fail(error == context_lost ? "the GL context was lost"
                             : fmt::format("GL error {:#x} {}", error, doing));
}

void Context::fail(const std::string& cause) {
  failure_ = cause + "; the device must be opened again";
  throw DeviceError(failure_);
}

Object::Object(Context& context, Kind kind) : context_(context), kind_(kind) {
  const GlApi& gl = context.use();
  switch (kind) {
    case Kind::texture: gl.GenTextures(1, &id_); break;
    case Kind::program: id_ = gl.CreateProgram(); break;
    case Kind::buffer: gl.GenBuffers(1, &id_); break;
    case Kind::framebuffer: gl.GenFramebuffers(1, &id_); break;
    case Kind::query: gl.GenQueries(1, &id_); break;
    case Kind::vertex_shader: id_ = gl.CreateShader(GL_VERTEX_SHADER); break;
    case Kind::fragment_shader: id_ = gl.CreateShader(GL_FRAGMENT_SHADER); break;
    case Kind::compute_shader: id_ = gl.CreateShader(GL_COMPUTE_SHADER); break;
  }
  if (id_ == 0) context.fail("GL could not create an object");
  if (is_small()) ++context_.small_objects_;
}

Object::~Object() {
  if (id_ == 0) return;
  if (is_small()) --context_.small_objects_;
  const GlApi* gl = context_.try_use();
  if (gl == nullptr) return;
  switch (kind_) {
    case Kind::texture: gl->DeleteTextures(1, &id_); break;
    case Kind::program: gl->DeleteProgram(id_); break;
    case Kind::buffer: gl->DeleteBuffers(1, &id_); break;
    case Kind::framebuffer: gl->DeleteFramebuffers(1, &id_); break;
    case Kind::query: gl->DeleteQueries(1, &id_); break;
    default: gl->DeleteShader(id_);
  }
}

}  // namespace lockstep::gl
