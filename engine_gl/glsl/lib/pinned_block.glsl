#include "math/float_bits.glsl"

vec4 pinned(vec4 x) { return vec4(pinned(x.x), pinned(x.y), pinned(x.z), pinned(x.w)); }
