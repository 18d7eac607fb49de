// The fused bias and activation, for a product that a reduction has finished.

#include "lib/epilogue.glsl"

vec4 block(Position at) { return epilogue(x_texel(at.texel), at); }
