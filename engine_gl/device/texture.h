#pragma once

#include "engine_gl/device/object.h"
#include "engine_gl/memory/layout.h"

namespace lockstep::gl {

/// An immutable-size integer texture.
class Texture {
 public:
  /// Throws OutOfMemory.
  Texture(Context& context, const TextureSpec& spec);

  GLuint id() const { return object_.id(); }
  const TextureSpec& spec() const { return spec_; }
  std::int64_t bytes() const { return spec_.bytes(); }
  GLenum internal_format() const { return spec_.half ? GL_RGBA16UI : GL_RGBA32UI; }

 private:
  Object object_;
  TextureSpec spec_;
};

}  // namespace lockstep::gl
