// Built on expm1 and log1p. The built-ins use exp and log, and lose everything near zero.

#include "math/arithmetic.glsl"
#include "math/exponential.glsl"

float precise_sinh(float x) {
  float e = pinned(expm1(abs(x)));
  return keep_nan(
      x, copy_sign(abs(x) < 20.0 ? 0.5 * pinned(e + e / (e + 1.0)) : scaled_exp(abs(x), -1), x));
}

float precise_cosh(float x) {
  float half_of_e = scaled_exp(abs(x), -1);
  return half_of_e + divide(0.25, half_of_e);
}

float precise_tanh(float x) {
  float e = pinned(expm1(2.0 * min(abs(x), 10.0)));
  return keep_nan(x, copy_sign(e / (e + 2.0), x));
}

// Beyond this, x^2 + 1 is x^2, and may overflow.
const float FAR = 1e4;

float precise_asinh(float x) {
  float a = abs(x);
  float near = log1p(a + a * a / (1.0 + sqrt(1.0 + a * a)));
  return keep_nan(x, copy_sign(a < FAR ? near : precise_log(a) + LN_2, x));
}

float precise_acosh(float x) {
  float t = pinned(x - 1.0);
  float inside = x < FAR ? log1p(t + precise_sqrt(t * (t + 2.0))) : precise_log(x) + LN_2;
  return keep_nan(x, x < 1.0 ? NOT_A_NUMBER : inside);
}

float precise_atanh(float x) {
  float a = abs(x);
  float inside = 0.5 * pinned(log1p(2.0 * a / pinned(1.0 - a)));
  return keep_nan(x, a > 1.0 ? NOT_A_NUMBER : copy_sign(inside, x));
}
