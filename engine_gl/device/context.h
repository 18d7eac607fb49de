#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <lockstep/thread_owner.h>

#include "engine_gl/device/host_state.h"

namespace lockstep::gl {

/// Where a context comes from.
struct Origin {
  EGLDisplay display;
  /// An application's context, whose objects a new one shares.
  EGLContext host = EGL_NO_CONTEXT;
  /// Uses `host` itself, and makes none.
  bool adopt = false;
};

/// False for no context, and for one that an engine has made and left current.
bool is_applications(EGLContext context);

/// An OpenGL ES 3 context. Its display is never terminated, since others may be using it.
class Context {
 public:
  /// Makes the context current. Afterwards, one that an application had current is so again;
  /// otherwise the engine's own stays, which saves a switch for each op.
  class Current {
   public:
    explicit Current(const Context& context) noexcept;
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

    explicit operator bool() const { return succeeded_; }

   private:
    struct Previous {
      EGLDisplay display;
      EGLSurface draw;
      EGLSurface read;
      EGLContext context;
    };

    bool succeeded_ = true;
    std::optional<Previous> previous_;
  };

  /// Every use of GL happens during one of these. It checks the thread, makes the context current,
  /// and in an adopted context puts the application's state aside. Visits may nest.
  class Visit {
   public:
    /// Throws ThreadError, DeviceError, or as HostState.
    explicit Visit(Context& context);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { --context_.visits_; }

   private:
    Context& context_;
    std::optional<Current> current_;
    std::optional<HostState> host_state_;
  };

  /// Throws DeviceError with the cause.
  explicit Context(const Origin& origin);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// The functions, for use during a visit.
  const GlApi& use() const { return gl_; }
  /// The function table itself, for whoever needs to stand between the engine and the driver.
  GlApi& functions() { return gl_; }
  const Origin& origin() const { return origin_; }
  const std::shared_ptr<ThreadOwner>& owner() const { return owner_; }

  /// Throws if GL has an error to report, or if the context has ever failed.
  void check(const char* doing);
  /// Throws DeviceError, now and from every later `check`: no result can be trusted any more.
  [[noreturn]] void fail(const std::string& cause);

  /// `bind` sets the engine's lasting state: now, and on each visit to an adopted context.
  void keep_bound(std::function<void()> bind);
  /// Calls `remove` to delete an object: now, or on the next visit if this is another thread. A
  /// child of `fork` leaves the object to its parent.
  void dispose(std::function<void(const GlApi&)> remove) noexcept;
  /// Makes the context current nowhere, so that another thread can have it.
  void leave_thread();
  /// Before destruction, when no other thread can be using it any more.
  void take_over() noexcept;

  /// Buffers, framebuffers, syncs and the like. Textures and programs have counts of their own.
  std::atomic<std::int64_t> small_objects = 0;

 private:
  struct Destroy {
    void operator()(EGLContext context) const;
    EGLDisplay display;
  };

  EGLContext handle() const { return origin_.adopt ? origin_.host : own_.get(); }
  void create();
  void delete_orphans();

  Origin origin_;
  std::shared_ptr<ThreadOwner> owner_ = std::make_shared<ThreadOwner>();
  std::unique_ptr<void, Destroy> own_;
  bool reports_resets_ = false;
  GlApi gl_;
  std::string failure_;
  int visits_ = 0;
  std::function<void()> bind_;
  std::mutex orphans_mutex_;
  std::vector<std::function<void(const GlApi&)>> orphans_;
};

}  // namespace lockstep::gl
