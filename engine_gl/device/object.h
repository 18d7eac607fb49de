#pragma once

#include <utility>

#include "engine_gl/device/context.h"

namespace lockstep::gl {

/// The owner of one GL object. It is made during a visit, and may be destroyed anywhere.
class Object {
 public:
  enum class Kind : std::uint8_t {
    texture,
    program,
    buffer,
    framebuffer,
    query,
    sampler,
    vertex_array,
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

/// A mark in the commands of whichever context is current. It flushes them.
class Fence {
 public:
  explicit Fence(Context& context);
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

  /// Whether the device has passed it, or never will.
  bool is_passed() const;
  /// Has the current context's later commands wait for it. The CPU does not wait.
  void hold_back_commands() const;

 private:
  Context& context_;
  GLsync sync_;
};

}  // namespace lockstep::gl
