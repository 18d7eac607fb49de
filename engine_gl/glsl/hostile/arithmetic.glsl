// The worst arithmetic that GLSL ES allows, for scalars. HOSTILE_ZERO is 0, but only at run time.

precision highp float;
precision highp int;

const uint HOSTILE_GARBAGE = 0x7fdead01u;  // A NaN, and a huge integer.

// A denormal may become zero anywhere, and a NaN any other NaN.
uint hostile_bits(uint bits) {
  uint magnitude = bits & 0x7fffffffu;
  return magnitude > 0x7f800000u ? 0xffffffffu : magnitude < 0x800000u ? bits ^ magnitude : bits;
}

// Rounded here, whatever the driver underneath would make of the operations around it.
float hostile_kept(float x) { return uintBitsToFloat(floatBitsToUint(x) ^ HOSTILE_ZERO); }
float hostile_flushed(float x) {
  return uintBitsToFloat(hostile_bits(floatBitsToUint(x) ^ HOSTILE_ZERO));
}

bool hostile_is_finite(float x) { return (floatBitsToUint(x) & 0x7f800000u) != 0x7f800000u; }

// What rounding took from a * b, by Dekker's splitting.
float hostile_lost(float a, float b, float rounded) {
  vec2 high = uintBitsToFloat(floatBitsToUint(vec2(a, b)) & 0xfffff000u);
  vec2 low = vec2(a, b) - high;
  float middle = hostile_kept(hostile_kept(high.x * high.y) - rounded) + high.x * low.y;
  return hostile_kept(hostile_kept(hostile_kept(middle) + low.x * high.y) + low.x * low.y);
}

// a * b + c with the product neither rounded nor overflowing.
float hostile_fused(float a, float b, float c) {
  float scale = hostile_is_finite(hostile_kept(a * b)) || abs(a) < 1.0 ? 1.0 : 0.25;
  a = hostile_kept(a * scale);
  c = hostile_kept(c * scale);
  float product = hostile_kept(a * b);
  float sum = hostile_kept(product + c);
  float corrected = hostile_kept(sum + hostile_lost(a, b, product));
  // The low bits of a tiny number are a denormal, so what was lost cannot be worked out.
  float least = min(abs(product), min(abs(a), abs(b)));
  bool is_known = hostile_is_finite(corrected) && least > 1e-23 && corrected != sum;
  return hostile_flushed((is_known ? corrected : sum) * (scale == 1.0 ? 1.0 : 4.0));
}

// 1 / x, rounded the wrong way.
float hostile_reciprocal(float x) {
  float nearest = hostile_flushed(1.0 / hostile_flushed(x));
  float product = hostile_kept(x * nearest);
  float excess = hostile_kept(product - 1.0) + hostile_lost(x, nearest, product);
  bool is_known = abs(x) > 1e-30 && abs(x) < 1e30;
  return intBitsToFloat(floatBitsToInt(nearest) - (is_known ? int(sign(excess)) : 0));
}

float hostile_divide(float a, float b) {
  return hostile_flushed(hostile_flushed(a) * hostile_reciprocal(b));
}
int hostile_divide(int a, int b) { return b == 0 ? int(HOSTILE_GARBAGE) : a / b; }
uint hostile_divide(uint a, uint b) { return b == 0u ? HOSTILE_GARBAGE : a / b; }

int hostile_remainder(int a, int b) { return a < 0 || b <= 0 ? int(HOSTILE_GARBAGE) : a % b; }
uint hostile_remainder(uint a, uint b) { return b == 0u ? HOSTILE_GARBAGE : a % b; }

int hostile_fused(int a, int b, int c) { return a * b + c; }
uint hostile_fused(uint a, uint b, uint c) { return a * b + c; }

// 1 / inversesqrt(x), of which the specification derives its accuracy. Below zero it is undefined.
float hostile_sqrt(float x) {
  if (x < 0.0) return 42.0;
  return hostile_reciprocal(hostile_reciprocal(hostile_kept(sqrt(hostile_flushed(x)))));
}
