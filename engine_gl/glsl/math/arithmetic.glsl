// Roots, rounding and floored division.

#include "math/float_bits.glsl"

float square(float x) { return x * x; }
int square(int x) { return x * x; }

// NVIDIA's compiler drops the built-in abs() of an int that was converted from a uint.
int magnitude(int x) { return x < 0 ? int(0u - uint(x)) : x; }

float signum(float x) { return keep_nan(x, is_zero(x) ? 0.0 : copy_sign(1.0, x)); }

// GLSL leaves both undefined below zero.
float precise_sqrt(float x) {
  if (is_zero(x)) return flushed(x);
  return sign_bit(x) ? NOT_A_NUMBER : is_finite(x) ? sqrt(x) : x;
}
float precise_rsqrt(float x) { return 1.0 / pinned(precise_sqrt(x)); }

// From 2^23 on, every float is whole.
#define WHOLE(function, x) (magnitude_bits(x) < 0x4b000000u ? function(x) : x)

int saturated_int(float x) {
  if (magnitude_bits(x) < 0x4f000000u) return int(x);
  return is_nan(x) ? 0 : sign_bit(x) ? -0x7fffffff - 1 : 0x7fffffff;
}

// The quotient and the remainder. GLSL defines % only for operands that are not negative, and
// INT_MIN / -1 stops some drivers.
ivec2 floored(int a, int b) {
  uint dividend = a < 0 ? 0u - uint(a) : uint(a);
  uint divisor = b < 0 ? 0u - uint(b) : uint(max(b, 1));
  uint quotient = dividend / divisor;
  bool inexact = quotient * divisor != dividend;
  if ((a < 0) != (b < 0)) quotient = 0u - quotient - uint(inexact);
  return b == 0 ? ivec2(0) : ivec2(quotient, uint(a) - quotient * uint(b));
}

// The same by long division of the mantissas, which is exact; the built-in mod(1e9, 7.0) is 64.
vec2 floored(float a, float b) {
  a = flushed(a);
  b = flushed(b);
  bool unlike = sign_bit(a) != sign_bit(b) && !is_zero(a);
  if (is_zero(b)) return vec2(divide(a, b), NOT_A_NUMBER);
  if (!is_finite(a) || is_nan(b)) return vec2(NOT_A_NUMBER);
  if (magnitude_bits(a) < magnitude_bits(b)) return unlike ? vec2(-1.0, a + b) : vec2(0.0, a);

  int places = exponent_of(a) - exponent_of(b);
  uint divisor = mantissa_of(b);
  uint quotient = mantissa_of(a) / divisor;
  uint remainder = mantissa_of(a) % divisor;
  for (int left = places; left > 0; left -= 8) {
    uint widened = remainder << min(left, 8);
    quotient = (quotient << min(left, 8)) + widened / divisor;
    remainder = widened % divisor;
  }
  if (unlike && remainder != 0u) {
    quotient += 1u;
    remainder = divisor - remainder;
  }
  // A quotient too long for a uint has no fraction as a float.
  return vec2(places > 30 ? divide(a, b) : unlike ? -float(quotient) : float(quotient),
              copy_sign(times_power_of_two(float(remainder), exponent_of(b)), b));
}
