#pragma once

#include "engine_gl/device/context.h"
#include "engine_gl/hostile/hazards.h"

namespace lockstep::gl {

/// Stands between the engine and the driver, and does the worst that the specification allows. It
/// rewrites each shader, and fails the context where a barrier is missing. The engine cannot tell.
class HostileLayer {
 public:
  /// Takes over the functions of a context that is current, for as long as it lives.
  explicit HostileLayer(Context& context);
  HostileLayer(const HostileLayer&) = delete;
  HostileLayer& operator=(const HostileLayer&) = delete;
  ~HostileLayer();

 private:
  /// That of the current context, since GL's function pointers cannot capture.
  static HostileLayer& current();
  /// Has a hook hear of each call of `function`, with its arguments, before the driver does.
  template <auto function, class Hook>
  void watch(Hook stateless);

  void rewrite_shaders();
  void watch_accesses();
  /// Of the current program's samplers and images.
  void note_shader_accesses();
  void note_attachment(const Hazards::Way& way);
  GLuint texture_on(GLint unit) const;
  void report(const std::string& hazard);

  Context& context_;
  EGLContext handle_ = egl().GetCurrentContext();
  GlApi driver_;
  std::string renderer_;
  Hazards hazards_;
};

}  // namespace lockstep::gl
