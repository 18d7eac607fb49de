// hostile/arithmetic.glsl for vectors, and in the place of the built-in functions.

#define HOSTILE_LANES_2(F, f) F(f, 0), F(f, 1)
#define HOSTILE_LANES_3(F, f) F(f, 0), F(f, 1), F(f, 2)
#define HOSTILE_LANES_4(F, f) F(f, 0), F(f, 1), F(f, 2), F(f, 3)
#define HOSTILE_OF_1(f, i) f(a[i])
#define HOSTILE_OF_2(f, i) f(a[i], b[i])
#define HOSTILE_OF_3(f, i) f(a[i], b[i], c[i])

// V is a vector of S, and LANES one of the above. Any operand may be a scalar.
#define HOSTILE_UNARY(f, S, V, LANES) V f(V a) { return V(LANES(HOSTILE_OF_1, f)); }
#define HOSTILE_BINARY(f, S, V, LANES)                \
  V f(V a, V b) { return V(LANES(HOSTILE_OF_2, f)); } \
  V f(V a, S b) { return f(a, V(b)); }                \
  V f(S a, V b) { return f(V(a), b); }
#define HOSTILE_TERNARY(f, S, V, LANES)                    \
  V f(V a, V b, V c) { return V(LANES(HOSTILE_OF_3, f)); } \
  V f(V a, V b, S c) { return f(a, b, V(c)); }             \
  V f(V a, S b, V c) { return f(a, V(b), c); }             \
  V f(S a, V b, V c) { return f(V(a), b, c); }             \
  V f(V a, S b, S c) { return f(a, V(b), V(c)); }          \
  V f(S a, V b, S c) { return f(V(a), b, V(c)); }          \
  V f(S a, S b, V c) { return f(V(a), V(b), c); }

#define HOSTILE_FLOATS(M, f) \
  M(f, float, vec2, HOSTILE_LANES_2) M(f, float, vec3, HOSTILE_LANES_3) M(f, float, vec4, HOSTILE_LANES_4)
#define HOSTILE_INTEGERS(M, f) \
  M(f, int, ivec2, HOSTILE_LANES_2) M(f, int, ivec3, HOSTILE_LANES_3) M(f, int, ivec4, HOSTILE_LANES_4) \
  M(f, uint, uvec2, HOSTILE_LANES_2) M(f, uint, uvec3, HOSTILE_LANES_3) M(f, uint, uvec4, HOSTILE_LANES_4)

HOSTILE_FLOATS(HOSTILE_UNARY, hostile_flushed)
HOSTILE_FLOATS(HOSTILE_UNARY, hostile_sqrt)
HOSTILE_FLOATS(HOSTILE_BINARY, hostile_divide)
HOSTILE_FLOATS(HOSTILE_TERNARY, hostile_fused)
HOSTILE_INTEGERS(HOSTILE_BINARY, hostile_divide)
HOSTILE_INTEGERS(HOSTILE_BINARY, hostile_remainder)
HOSTILE_INTEGERS(HOSTILE_TERNARY, hostile_fused)

bool hostile_is_within(ivec2 at, ivec2 size) { return at == clamp(at, ivec2(0), size - 1); }
uvec4 hostile_fetch(highp usampler2D image, ivec2 at, int level) {
  bool within = hostile_is_within(at, textureSize(image, level));
  return within ? texelFetch(image, at, level) : uvec4(HOSTILE_GARBAGE);
}
vec4 hostile_fetch(highp sampler2D image, ivec2 at, int level) {
  bool within = hostile_is_within(at, textureSize(image, level));
  return within ? texelFetch(image, at, level) : vec4(uintBitsToFloat(HOSTILE_GARBAGE));
}

#define texelFetch hostile_fetch
#define sqrt hostile_sqrt
#define floatBitsToUint(x) floatBitsToUint(hostile_flushed(x))
#define floatBitsToInt(x) floatBitsToInt(hostile_flushed(x))
#define uintBitsToFloat(bits) hostile_flushed(uintBitsToFloat(bits))
#define intBitsToFloat(bits) hostile_flushed(intBitsToFloat(bits))
