#pragma once

#include "engine_gl/device/api.h"

namespace lockstep::gl {

/// No kernel has more inputs, so no higher texture or image unit is ever touched.
constexpr int max_inputs = 12;
/// The draw buffers that it uses.
constexpr int max_targets = 4;

/// Puts an application's GL state aside: while this lives, all that the engine touches or depends
/// on is at its default. Then it is as it was.
class HostState {
 public:
  /// Throws InvalidArgument, having changed nothing, for state that could not be brought back.
  explicit HostState(const GlApi& gl);
  HostState(const HostState&) = delete;
  HostState& operator=(const HostState&) = delete;
  ~HostState();

 private:
  struct TextureUnit {
    GLint texture;
    GLint sampler;
  };
  struct ImageUnit {
    GLint texture, level, layered, layer, access, format;
  };
  struct BufferRange {
    GLint buffer;
    GLint64 start, size;
  };

  void refuse_the_irreversible() const;
  void turn_off(GLenum capability);
  void set_pixel_store(GLenum name, GLint value);
  void save_units();
  void restore_units() const;
  void save_compute();
  void restore_compute() const;
  void set_enabled(GLenum capability, bool on) const;
  void raise_error_again() const;

  const GlApi& gl_;
  GLenum error_ = GL_NO_ERROR;
  bool paused_feedback_ = false;
  std::vector<GLenum> enabled_;
  /// Each name with its value.
  std::vector<std::pair<GLenum, GLint>> pixel_store_;
  std::vector<std::pair<GLenum, GLint>> buffers_;
  std::vector<std::array<GLint, 4>> colour_masks_;
  std::array<GLfloat, 4> viewport_{};
  GLint program_ = 0;
  GLint vertex_array_ = 0;
  GLint draw_framebuffer_ = 0;
  GLint read_framebuffer_ = 0;
  GLint active_texture_ = 0;
  std::array<TextureUnit, max_inputs> textures_{};
  std::vector<ImageUnit> images_;
  BufferRange storage_{};
};

}  // namespace lockstep::gl
