#include "math/exponential.glsl"

// ln x as a 12-bit part and a rest, together good to about 30 bits. An error in the logarithm is
// magnified by the exponent, up to 88 times.
vec2 long_log(float x) {
  float n;
  float f = split_for_log(x, n);
  float s = f / (2.0 + f);
  float s_high = high_part(s);
  float f_high = high_part(f);
  // What s_high lacks, from s (2 + f) = f. Every product here is exact.
  float excess = pinned(pinned(f - 2.0 * s_high) - s_high * f_high) - s_high * pinned(f - f_high);
  float tail = pinned(2.0 * excess / (2.0 + f) + log_series_tail(s) + n * LN_2_LOW);
  float high = high_part(n * LN_2_HIGH + 2.0 * s_high + tail);
  return vec2(high, pinned(pinned(n * LN_2_HIGH - high) + 2.0 * s_high) + tail);
}

float precise_pow(float x, float y) {
  if (is_zero(y) || floatBitsToUint(x) == 0x3f800000u) return 1.0;
  if (is_nan(x) || is_nan(y)) return NOT_A_NUMBER;
  bool huge = magnitude_bits(y) >= 0x4b800000u;
  bool whole = huge || floor(y) == y;
  bool odd = whole && !huge && (int(y) & 1) == 1;

  float base = abs(x);
  float magnitude;
  if (is_zero(x) || is_inf(x) || is_inf(y)) {
    magnitude = base == 1.0 ? 1.0 : (base > 1.0) != sign_bit(y) ? INFINITY : 0.0;
  } else if (sign_bit(x) && !whole) {
    return NOT_A_NUMBER;
  } else {
    vec2 logarithm = long_log(base);
    float y_high = high_part(y);
    magnitude = exp_of_sum(pinned(y_high * logarithm.x),
                           pinned(y - y_high) * logarithm.x + y * logarithm.y);
  }
  return odd ? copy_sign(magnitude, x) : magnitude;
}
