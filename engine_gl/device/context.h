#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine_gl/device/api.h"

namespace lockstep::gl {

/// The displays worth trying: one for each EGL device, or else the platform's own. None of them
/// needs a window system.
std::vector<EGLDisplay> candidate_displays();

/// An OpenGL ES 3 context without a surface.
class Context {
 public:
  /// Throws DeviceError with the cause.
  explicit Context(EGLDisplay display);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Makes the context current, and gives its functions. Throws DeviceError if it cannot.
  const GlApi& use();
  /// Null where `use` would throw.
  const GlApi* try_use() noexcept;

  /// Throws if GL has an error to report, or if the context has ever failed.
  void check(const char* doing);
  /// Throws DeviceError, now and from every later `check`: no result can be trusted any more.
  [[noreturn]] void fail(const std::string& cause);

  /// The function table itself, for whoever needs to stand between the engine and the driver.
  GlApi& functions() { return gl_; }
  /// Buffers, framebuffers, queries and shaders. Textures and programs have counts of their own.
  std::int64_t small_objects() const { return small_objects_; }

 private:
  friend class Object;

  struct Destroy {
    void operator()(EGLContext context) const;
    EGLDisplay display;
  };

  std::unique_ptr<void, Destroy> handle_;
  GlApi gl_;
  std::string failure_;
  std::int64_t small_objects_ = 0;
};

/// The owner of one GL object.
class Object {
 public:
  enum class Kind : std::uint8_t {
    texture,
    program,
    buffer,
    framebuffer,
    query,
    vertex_shader,
    fragment_shader,
    compute_shader,
  };

  Object(Context& context, Kind kind);
  Object(Object&& other) noexcept
      : context_(other.context_), kind_(other.kind_), id_(std::exchange(other.id_, 0)) {}
  Object& operator=(Object&&) = delete;
  ~Object();

  GLuint id() const { return id_; }

 private:
  bool is_small() const { return kind_ != Kind::texture && kind_ != Kind::program; }

  Context& context_;
  Kind kind_;
  GLuint id_ = 0;
};

}  // namespace lockstep::gl
