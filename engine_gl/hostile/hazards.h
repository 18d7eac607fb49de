#pragma once

#include <map>
#include <string>

#include "engine_gl/device/api.h"

namespace lockstep::gl {

/// The rules of OpenGL ES 3.1, section 7.11.2: what a shader stores is ordered against no other
/// access until there is a barrier between them. Nothing here calls GL.
class Hazards {
 public:
  /// A way of reaching memory, with the barrier that has it see what shaders have stored.
  struct Way {
    const char* name;
    GLbitfield barrier;
  };
  static constexpr Way fetch{"a fetch", GL_TEXTURE_FETCH_BARRIER_BIT};
  static constexpr Way image_load{"an image load", GL_SHADER_IMAGE_ACCESS_BARRIER_BIT};
  static constexpr Way image_store{"an image store", GL_SHADER_IMAGE_ACCESS_BARRIER_BIT};
  static constexpr Way draw{"a draw", GL_FRAMEBUFFER_BARRIER_BIT};
  static constexpr Way clear{"a clear", GL_FRAMEBUFFER_BARRIER_BIT};
  static constexpr Way read{"a read", GL_FRAMEBUFFER_BARRIER_BIT};
  static constexpr Way upload{"an upload", GL_TEXTURE_UPDATE_BARRIER_BIT};

  // Each of these notes an access, and gives what is wrong with it, or "".

  std::string access(GLuint texture, const Way& way);
  std::string store(GLuint texture);
  std::string read_storage() const;

  /// A shader may have written to a storage buffer.
  void write_storage() { storage_is_written_ = true; }
  void barrier(GLbitfield bits);
  /// All work has ended, which does not make stores visible.
  void finish();
  void forget(GLuint texture) { textures_.erase(texture); }

 private:
  struct State {
    /// The barriers that its last image store has yet to meet.
    GLbitfield unmet = 0;
    /// An access that a store could overtake.
    const char* pending = nullptr;
  };

  std::map<GLuint, State> textures_;
  bool storage_is_written_ = false;
};

}  // namespace lockstep::gl
