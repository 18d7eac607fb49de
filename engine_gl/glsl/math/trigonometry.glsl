// To a few ULP for every finite argument. GLSL promises only 2^-11 absolute, and only within ±π.

#include "math/arithmetic.glsl"

const float PI = 3.14159265359;

// 96 bits of 2 / π, counted from a word of zeros before its fraction. By selection, since a table
// that is indexed by a variable lies in memory.
uvec3 bits_of_two_over_pi(int first) {
  uvec4 words = first < 32    ? uvec4(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u)
                : first < 64  ? uvec4(0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u)
                : first < 96  ? uvec4(0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u)
                : first < 128 ? uvec4(0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u)
                              : uvec4(0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
  int shift = first & 31;
  return words.xyz << shift | words.yzw >> 1 >> (31 - shift);
}

// The upper word of a * b. ES 3.0 has no umulExtended.
uint multiply_high(uint a, uint b) {
  uint middle = (a >> 16) * (b & 0xffffu) + ((a & 0xffffu) * (b & 0xffffu) >> 16);
  uint other = (a & 0xffffu) * (b >> 16) + (middle & 0xffffu);
  return (a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16);
}

// Payne and Hanek's reduction: splits abs(x) into quadrant * π/2 + r, and returns r. The bits of
// 2 / π before the window add only whole turns, and 62 bits of fraction outlast any cancellation.
float reduce_by_half_pi(float x, out uint quadrant) {
  quadrant = 0u;
  if (abs(x) < PI / 4.0) return abs(x);
  uint mantissa = mantissa_of(x);
  uvec3 window = bits_of_two_over_pi(clamp(exponent_of(x) + 30, 0, 134));
  uint carried = multiply_high(mantissa, window.z);
  uint low = mantissa * window.y + carried;
  uint high = mantissa * window.x + multiply_high(mantissa, window.y) + uint(low < carried);
  quadrant = (high + 0x20000000u) >> 30;
  float coarse = pinned(float(int(high << 2 | low >> 30)) + float(low >> 29 & 1u));
  return pinned(coarse + float(int(low << 2)) * power_of_two(-32)) * (PI / 8589934592.0);
}

// The sine and the cosine of abs(x), by their Taylor series.
vec2 sin_cos(float x) {
  uint quadrant;
  float r = reduce_by_half_pi(x, quadrant);
  float z = r * r;
  float s = r - r * z * (1.0 / 6.0 - z * (1.0 / 120.0 - z * (1.0 / 5040.0 - z * (1.0 / 362880.0))));
  float c = 1.0 - z * (0.5 - z * (1.0 / 24.0 - z * (1.0 / 720.0 - z * (1.0 / 40320.0))));
  vec2 turned = (quadrant & 1u) == 0u ? vec2(s, c) : vec2(c, -s);
  return !is_finite(x) ? vec2(NOT_A_NUMBER) : (quadrant & 2u) == 0u ? turned : -turned;
}

// For an odd function, from its value at abs(x).
float mirrored(float value, float x) { return sign_bit(x) ? -value : value; }

float precise_sin(float x) { return mirrored(sin_cos(x).x, x); }
float precise_cos(float x) { return sin_cos(x).y; }
float precise_tan(float x) {
  vec2 sides = sin_cos(x);
  return mirrored(sides.x / sides.y, x);
}

// For t from 0 to 1. The series converges quickly up to tan(π/8).
float atan_of_fraction(float t) {
  bool far = t > 0.41421356;
  float u = far ? (t - 1.0) / (t + 1.0) : t;
  float z = u * u;
  float tail = 1.0 / 11.0 - z * (1.0 / 13.0 - z * (1.0 / 15.0 - z * (1.0 / 17.0)));
  float angle =
      u - u * z * (1.0 / 3.0 - z * (1.0 / 5.0 - z * (1.0 / 7.0 - z * (1.0 / 9.0 - z * tail))));
  return far ? PI / 4.0 + pinned(angle) : angle;
}

float precise_atan2(float y, float x) {
  if (is_nan(x) || is_nan(y)) return NOT_A_NUMBER;
  float rise = abs(flushed(y));
  float run = abs(flushed(x));
  float shorter = min(rise, run);
  float longer = max(rise, run);
  float fraction = is_zero(shorter) ? 0.0 : is_inf(shorter) ? 1.0 : divide(shorter, longer);
  float angle = pinned(atan_of_fraction(fraction));
  if (rise > run) angle = pinned(PI / 2.0 - angle);
  return copy_sign(sign_bit(x) ? PI - angle : angle, y);
}

// sqrt(1 - x^2), without cancellation near 1.
float other_side(float x) { return precise_sqrt(pinned(1.0 - x) * pinned(1.0 + x)); }
float precise_asin(float x) { return precise_atan2(x, other_side(x)); }
float precise_acos(float x) { return precise_atan2(other_side(x), x); }
