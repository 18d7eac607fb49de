#include "engine_gl/device/texture.h"

namespace lockstep::gl {

Texture::Texture(Context& context, const TextureSpec& spec)
    : object_(context, Object::Kind::texture), spec_(spec) {
  const GlApi& gl = context.use();
  gl.BindTexture(GL_TEXTURE_2D, id());
  gl.TexStorage2D(GL_TEXTURE_2D, 1, internal_format(), spec.width, spec.all_rows());
  // An integer texture is incomplete under any other filter.
  gl.TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
  gl.TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
  context.check("creating a texture");
}

}  // namespace lockstep::gl
