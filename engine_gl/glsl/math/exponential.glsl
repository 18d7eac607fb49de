// Exponentials and logarithms to a few ULP. The built-ins lose up to 60 ULP in exp, all relative
// accuracy in log near 1, and disagree on special values.

#include "math/float_bits.glsl"

const float LOG2_E = 1.44269504089;
const float LN_2 = 0.69314718056;
// ln 2 in two parts. The first has 9 bits, so its products with exponents are exact.
const float LN_2_HIGH = 355.0 / 512.0;
const float LN_2_LOW = -2.1219444005e-4;

// e^r - 1 for abs(r) <= ln(2) / 2, by its Taylor series.
float expm1_series(float r) {
  float tail = 1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0));
  return r + r * r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * tail)));
}

// Splits x into n ln 2 + r, and returns r. Beyond the clamp, e^x is 0 or infinite many times over.
float reduce_by_ln_2(float x, out int n) {
  float bounded = clamp(x, -170.0, 170.0);
  float whole = floor(bounded * LOG2_E + 0.5);
  n = int(whole);
  return pinned(bounded - whole * LN_2_HIGH) - whole * LN_2_LOW;
}

// e^x * 2^shift, which may be finite where e^x is not.
float scaled_exp(float x, int shift) {
  int n;
  float r = reduce_by_ln_2(x, n);
  return keep_nan(x, times_power_of_two(pinned(1.0 + expm1_series(r)), n + shift));
}

float precise_exp(float x) { return scaled_exp(x, 0); }

float expm1(float x) {
  int n;
  float series = expm1_series(reduce_by_ln_2(x, n));
  float whole = times_power_of_two(pinned(1.0 + series), n) - 1.0;
  return keep_nan(x, n == 0 ? series : whole);
}

// 2 atanh(s) = ln((1 + s) / (1 - s)) for abs(s) <= 0.172, by its Taylor series.
float log_series(float s) {
  float z = s * s;
  return 2.0 * s + s * z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
}

// Splits a positive, normal x into m * 2^n with m between sqrt(1/2) and sqrt(2), and returns ln m.
float log_of_mantissa(float x, out int n) {
  const int SQRT_HALF = 0x3f3504f3;
  int bits = floatBitsToInt(x);
  n = (bits - SQRT_HALF) >> 23;
  float m = intBitsToFloat(bits - (n << 23));
  return log_series(pinned(m - 1.0) / (m + 1.0));
}

float precise_log(float x) {
  int n;
  float mantissa = log_of_mantissa(x, n);
  float finite = pinned(mantissa + float(n) * LN_2_LOW) + float(n) * LN_2_HIGH;
  if (is_zero(x)) return -INFINITY;
  if (sign_bit(x)) return NOT_A_NUMBER;
  return is_finite(x) ? finite : x;
}
