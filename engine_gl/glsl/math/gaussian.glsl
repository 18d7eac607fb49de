#include "math/exponential.glsl"

// erfc(z) * e^(z^2), for z from 0 to 10.5. The polynomial meets it at 11 Chebyshev nodes in q, and
// is within 6e-9 of it.
float scaled_erfc(float z) {
  float q = (z - 2.0) / (z + 2.0);
  float tail =
      3.060634978e-3 +
      q * (-8.255770356e-4 + q * (-5.877445906e-4 + q * (4.191883234e-5 + q * 6.540046730e-5)));
  float middle = -3.644133654e-2 + q * (-2.150536669e-2 + q * (6.473082389e-3 + q * tail));
  return (1.021582709 + q * (-6.871607162e-1 + q * (2.794717424e-1 + q * middle))) / (z + 2.0);
}

// e^(-factor x^2) for a power of two as the factor, without rounding the square.
float bell(float x, float factor) {
  float high = high_part(x);
  return exp_of_sum(pinned(-factor * high * high), -factor * pinned(x - high) * (x + high));
}

float erf(float x) {
  const float TWO_OVER_ROOT_PI = 1.12837916710;
  float a = min(abs(x), 4.0);
  float z = a * a;
  float tail = 1.0 / 216.0 - z * (1.0 / 1320.0 - z * (1.0 / 9360.0 - z * (1.0 / 75600.0)));
  float series = TWO_OVER_ROOT_PI *
                 pinned(a - a * z * (1.0 / 3.0 - z * (1.0 / 10.0 - z * (1.0 / 42.0 - z * tail))));
  return keep_nan(x, copy_sign(a < 0.7 ? series : 1.0 - bell(a, 1.0) * scaled_erfc(a), x));
}

// From erfc, since 1 + erf cancels to nothing on the negative side.
float gelu(float x) {
  float a = min(abs(x), 14.8);
  float slow = 0.5 * scaled_erfc(a * 0.70710678119);
  float fast = bell(a, 0.5);
  return keep_nan(x, sign_bit(x) ? pinned(-a * slow) * fast : x * pinned(1.0 - slow * fast));
}
