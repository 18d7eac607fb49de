#pragma once

#include <lockstep/memory.h>

#include "engine_gl/device/context.h"
#include "engine_gl/memory/layout.h"

namespace lockstep::gl {

/// An immutable-size integer texture that a ledger knows about.
class Texture {
 public:
  /// Throws OutOfMemory.
  Texture(Context& context, Ledger& ledger, const TextureSpec& spec);
  Texture(const Texture&) = delete;
  Texture& operator=(const Texture&) = delete;
  ~Texture() { ledger_.deleted(spec_.bytes()); }

  GLuint id() const { return object_.id(); }
  const TextureSpec& spec() const { return spec_; }
  GLenum internal_format() const { return spec_.half ? GL_RGBA16UI : GL_RGBA32UI; }

 private:
  Object object_;
  Ledger& ledger_;
  TextureSpec spec_;
};

}  // namespace lockstep::gl
