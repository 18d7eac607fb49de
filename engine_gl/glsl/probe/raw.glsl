// EXPRESSION of the floats x and y, or of the same as the ints i and j. The precision of `careless`
// is left to the driver on purpose.

precision highp float;
precision highp int;

uniform highp sampler2D operands;
uniform sampler2D careless;
uniform highp usampler2D fresh;  // Just created, and never written.

#ifdef TO_HALF
layout(location = 0) out vec4 result;
#define ENCODE
#else
layout(location = 0) out uvec4 result;
#define ENCODE floatBitsToUint
#endif

float medium_product(mediump int a, mediump int b) {
  mediump int product = a * b;
  return float(product);
}

float count_to(float end, float stride) {
  float total = 0.0;
  for (int k = 0; k < int(end); ++k) total += stride;
  return total;
}

void main() {
  ivec2 at = ivec2(gl_FragCoord.xy);
  vec4 given = texelFetch(operands, at, 0);
  float x = given.x;
  float y = given.y;
  int i = int(x);
  int j = int(y);
  result = ENCODE(vec4(EXPRESSION));
}
