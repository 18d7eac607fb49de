// The fused bias and activation, from the inputs bias and slope; and then any chain.

#include "lib/pinned_block.glsl"
#include "math/activations.glsl"

uniform bool u_has_bias;
uniform bool u_bias_is_row;  // If so, the blocks in one column of a tile share their fetch.
uniform int u_activation;
uniform float u_alpha;

// The values of the C++ enum Activation.
const int RELU = 1, RELU6 = 2, ELU = 3, LEAKY_RELU = 4, PRELU = 5, SIGMOID = 6;

float activate(float x, float slope) {
  if (u_activation == RELU) return relu(x);
  if (u_activation == RELU6) return relu6(x);
  if (u_activation == ELU) return elu(x, u_alpha);
  if (u_activation == LEAKY_RELU || u_activation == PRELU) return prelu(x, slope);
  if (u_activation == SIGMOID) return sigmoid(x);
  return x;
}

vec4 epilogue(vec4 x, Position at) {
  if (u_has_bias) x += u_bias_is_row ? bias_texel(at.column >> 1).xyxy : bias_broadcast(at);
  vec4 slope = u_activation == PRELU ? slope_broadcast(at) : vec4(u_alpha);
  x = vec4(activate(x.x, slope.x), activate(x.y, slope.y), activate(x.z, slope.z),
           activate(x.w, slope.w));
#ifdef HAS_CHAIN
  return chain(at, pinned(x));
#else
  return x;
#endif
}
