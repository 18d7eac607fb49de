#include "engine_gl/device/context.h"

#include <set>
#include <utility>

#include "common/base/text.h"
#include "engine_gl/device/displays.h"

namespace lockstep::gl {
namespace {

/// The contexts that engines have made, and not yet destroyed.
struct OwnContexts {
  std::mutex mutex;
  std::set<EGLContext> handles;
};

OwnContexts& own_contexts() {
  static OwnContexts& own = *new OwnContexts;  // Never destroyed, since a static tensor has one.
  return own;
}

auto with_own_contexts(auto use) {
  const std::scoped_lock lock(own_contexts().mutex);
  return use(own_contexts().handles);
}

[[noreturn]] void egl_failed(const char* doing) {
  throw DeviceError(fmt::format("cannot {} (EGL error {:#x})", doing, egl().GetError()));
}

EGLContext create_context(const Origin& origin, bool reports_resets) {
  // A surface type of 0 accepts every config; the default asks for windows.
  constexpr std::array<EGLint, 5> wanted{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE,
                                         0, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  egl().ChooseConfig(origin.display, wanted.data(), &config, 1, &count);
  const std::array<EGLint, 5> attributes{
      EGL_CONTEXT_CLIENT_VERSION, 3,
      reports_resets ? EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT : EGL_NONE,
      EGL_LOSE_CONTEXT_ON_RESET_EXT, EGL_NONE};
  const EGLenum hosts_api = egl().QueryAPI();
  egl().BindAPI(EGL_OPENGL_ES_API);
  EGLContext context = egl().CreateContext(origin.display, count > 0 ? config : nullptr,
                                           origin.host, attributes.data());
  if (hosts_api == EGL_OPENGL_API) egl().BindAPI(hosts_api);
  return context;
}

void release_if_current(EGLDisplay display, EGLContext context) {
  if (egl().GetCurrentContext() == context)
    egl().MakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
}

}  // namespace

bool is_applications(EGLContext context) {
  return context != EGL_NO_CONTEXT &&
         with_own_contexts([&](const auto& handles) { return !handles.contains(context); });
}

Context::Current::Current(const Context& context) noexcept {
  if (is_driver_inherited()) {
    succeeded_ = false;
    return;
  }
  EGLContext current = egl().GetCurrentContext();
  if (current == context.handle()) return;
  EGLDisplay display = context.origin_.display;
  if (is_applications(current) || context.origin_.adopt) {
    previous_ = {current == EGL_NO_CONTEXT ? display : egl().GetCurrentDisplay(),
                 egl().GetCurrentSurface(EGL_DRAW), egl().GetCurrentSurface(EGL_READ), current};
  }
  succeeded_ =
      egl().MakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context.handle()) == EGL_TRUE;
}

Context::Current::~Current() {
  if (previous_ && succeeded_)
    egl().MakeCurrent(previous_->display, previous_->draw, previous_->read, previous_->context);
}

Context::Visit::Visit(Context& context) : context_(context) {
  egl();  // After a fork this throws, and no change of thread would help.
  context.owner_->claim();
  if (!current_.emplace(context)) egl_failed("make the GL context current");
  if (context.visits_ == 0 && context.origin_.adopt) {
    host_state_.emplace(context.gl_);
    if (context.bind_) context.bind_();
  }
  context.delete_orphans();
  ++context.visits_;
}

void Context::Destroy::operator()(EGLContext context) const {
  if (is_driver_inherited()) return;
  release_if_current(display, context);
  with_own_contexts([&](auto& handles) { handles.erase(context); });
  egl().DestroyContext(display, context);
}

Context::Context(const Origin& origin) : origin_(origin), own_(nullptr, Destroy{origin.display}) {
  if (!origin.adopt) create();
  const Current current(*this);
  if (!current) egl_failed("make the GL context current");
  gl_ = load_gl_api();
  if (reports_resets_) {
    gl_.GetGraphicsResetStatus = extension_function<GLenum (*)()>("glGetGraphicsResetStatusEXT");
  }
}

void Context::create() {
  if (origin_.display == EGL_NO_DISPLAY) throw DeviceError("EGL finds no driver");
  if (origin_.host == EGL_NO_CONTEXT &&
      egl().Initialize(origin_.display, nullptr, nullptr) == EGL_FALSE)
    egl_failed("start the EGL driver");
  // Contexts that share must agree on this, so the first try fails beside one that does not.
  if (has_extension(origin_.display, "EGL_EXT_create_context_robustness"))
    own_.reset(create_context(origin_, true));
  reports_resets_ = own_ != nullptr;
  if (!own_) own_.reset(create_context(origin_, false));
  if (!own_) egl_failed("create an OpenGL ES 3 context");
  with_own_contexts([&](auto& handles) { handles.insert(own_.get()); });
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

void Context::keep_bound(std::function<void()> bind) {
  bind_ = std::move(bind);
  bind_();
}

void Context::dispose(std::function<void(const GlApi&)> remove) noexcept {
  if (is_driver_inherited()) return;
  if (!owner_->is_here()) {
    const std::scoped_lock lock(orphans_mutex_);
    orphans_.push_back(std::move(remove));
  } else if (const Current current(*this); current) {
    remove(gl_);
  }
}

void Context::delete_orphans() {
  const std::scoped_lock lock(orphans_mutex_);
  for (const auto& remove : std::exchange(orphans_, {})) remove(gl_);
}

void Context::leave_thread() {
  if (own_ && !is_driver_inherited()) release_if_current(origin_.display, own_.get());
}

void Context::take_over() noexcept {
  owner_ = std::make_shared<ThreadOwner>();
  if (const Current current(*this); current) delete_orphans();
}

}  // namespace lockstep::gl
