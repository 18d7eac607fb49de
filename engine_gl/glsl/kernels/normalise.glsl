// (x - centre) * factor * scale + offset, and then any chain.

#include "lib/pinned_block.glsl"

uniform bvec2 u_given;  // The scale, and the offset.

vec4 block(Position at) {
  vec4 y = pinned(pinned(x_texel(at.texel) - centre_broadcast(at)) * factor_broadcast(at));
  if (u_given.x) y *= scale_broadcast(at);
  if (u_given.y) y += offset_broadcast(at);
#ifdef HAS_CHAIN
  y = chain(at, pinned(y));
#endif
  return y;
}
