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

// The one that networks spend their time in, so it is leaner: the cubic meets (e^r - 1 - r) / r^2
// at four Chebyshev nodes, which is good to 3e-7, and n goes straight into the exponent.
float precise_exp(float x) {
  float n = roundEven(x * LOG2_E);
  float r = pinned(x - n * LN_2_HIGH) - n * LN_2_LOW;
  float cubic = 0.499997174 + r * (0.166666263 + r * (0.041844003 + r * 0.00835865589));
  float near = 1.0 + r * (1.0 + r * cubic);
  float normal = intBitsToFloat(floatBitsToInt(near) + (int(n) << 23));
  return keep_nan(x, x > 88.72283 ? INFINITY : x < -87.33654 ? 0.0 : normal);
}

// e^(high + low), for an exponent with more bits than a float has.
float exp_of_sum(float high, float low) {
  int n;
  float r = reduce_by_ln_2(high, n) + (abs(high) < 170.0 ? low : 0.0);
  return times_power_of_two(pinned(1.0 + expm1_series(r)), n);
}

float expm1(float x) {
  int n;
  float series = expm1_series(reduce_by_ln_2(x, n));
  float whole = times_power_of_two(pinned(1.0 + series), n) - 1.0;
  return keep_nan(x, n == 0 ? series : whole);
}

// ln((1 + s) / (1 - s)) - 2 s for abs(s) <= 0.172, by its Taylor series.
float log_series_tail(float s) {
  float z = s * s;
  return s * z *
         (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0 + z * (2.0 / 11.0)))));
}

// ln(1 + f), for 1 + f between sqrt(1/2) and sqrt(2).
float log_near_one(float f) {
  float s = f / (2.0 + f);
  return 2.0 * s + log_series_tail(s);
}

// Splits a positive, normal x into (1 + f) * 2^n for log_near_one, and returns f.
float split_for_log(float x, out float n) {
  const int SQRT_HALF = 0x3f3504f3;
  int bits = floatBitsToInt(x);
  int exponent = (bits - SQRT_HALF) >> 23;
  n = float(exponent);
  return pinned(intBitsToFloat(bits - (exponent << 23)) - 1.0);
}

float precise_log(float x) {
  float n;
  float mantissa = log_near_one(split_for_log(x, n));
  float finite = pinned(mantissa + n * LN_2_LOW) + n * LN_2_HIGH;
  if (is_zero(x)) return -INFINITY;
  if (sign_bit(x)) return NOT_A_NUMBER;
  return is_finite(x) ? finite : x;
}

float log1p(float x) {
  float moderate = abs(x) < 0.29 ? log_near_one(x) : precise_log(pinned(1.0 + x));
  return keep_nan(x, abs(x) < 1e-8 ? x : moderate);
}
