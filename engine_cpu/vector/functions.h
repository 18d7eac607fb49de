#pragma once

// The functions of packets that Eigen lacks, or gets wrong at their extremes.

#include <cfloat>

#include "engine_cpu/vector/blocks.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {

constexpr float not_a_number = __builtin_nanf("");
constexpr std::uint32_t sign_bit = 1U << 31;

LOCKSTEP_INLINE auto has_sign(Packet x) { return bits_of(x) >= sign_bit; }

/// `size` must have no sign of its own.
LOCKSTEP_INLINE Packet with_sign_of(Packet x, Packet size) {
  return floats_of(bits_of(size) | (bits_of(x) & sign_bit));
}

/// Eigen's is an estimate.
LOCKSTEP_INLINE Packet square_root(Packet x) {
  for (Index i = 0; i < lanes; ++i) x[i] = sqrtf(x[i]);
  return x;
}

LOCKSTEP_INLINE Packet logarithm(Packet x) {
  return patched(x, Eigen::internal::plog(x), FLT_MIN, FLT_MAX, logf);
}

LOCKSTEP_INLINE Packet exponential_less_one(Packet x) {
  const Packet series = x * polynomial(x, 1.0F / 40320, 1.0F / 5040, 1.0F / 720, 1.0F / 120,
                                       1.0F / 24, 1.0F / 6, 0.5F, 1.0F);
  return pabs(x) < 0.5F ? series : exponential(x) - 1;
}

/// The quotient undoes the rounding of 1 + x, as Kahan showed.
LOCKSTEP_INLINE Packet logarithm_of_one_plus(Packet x) {
  const Packet sum = 1 + x;
  return sum == 1 || sum == infinity ? x : logarithm(sum) * (x / (sum - 1));
}

LOCKSTEP_INLINE Packet angle_of(Packet y, Packet x) {
  constexpr float pi = 3.14159274F;
  const Packet near = smaller(pabs(x), pabs(y));
  const Packet far = larger(pabs(x), pabs(y));
  const Packet slope = far == 0 ? far : near == far ? all(1) : near / far;
  Packet angle =
      slope * polynomial(slope * slope, 0.002849698F, -0.01606793F, 0.04269049F, -0.075042166F,
                         0.10640901F, -0.14203638F, 0.19992618F, -0.33333072F, 1.0F);
  angle = pabs(y) > pabs(x) ? pi / 2 - angle : angle;
  return with_sign_of(y, has_sign(x) ? pi - angle : angle);
}

/// The cosine that goes with a sine, without the cancellation of 1 - x^2.
LOCKSTEP_INLINE Packet other_side(Packet x) { return square_root((1 - x) * (1 + x)); }

/// e^x / 2, which is finite for a little longer than e^x is.
LOCKSTEP_INLINE Packet half_exponential(Packet x) {
  x = clamped(x, all(-110), all(90));
  const Packet whole = pmadd(x, all(log2_of_e), all(rounder)) - rounder;
  return scaled(reduced_exponential(x, whole), whole - 1);
}

LOCKSTEP_INLINE Packet hyperbolic_sine(Packet x) {
  const Packet half = half_exponential(pabs(x));
  const Packet series =
      x * polynomial(x * x, 1.0F / 362880, 1.0F / 5040, 1.0F / 120, 1.0F / 6, 1.0F);
  return pabs(x) < 1 ? series : with_sign_of(x, half - 0.25F / half);
}

LOCKSTEP_INLINE Packet hyperbolic_cosine(Packet x) {
  const Packet half = half_exponential(pabs(x));
  return half + 0.25F / half;
}

/// log(1 + excess), where 1 + excess tends to 2x. That is taken for it before it could overflow.
LOCKSTEP_INLINE Packet hyperbolic_area(Packet x, Packet excess) {
  const auto is_far = x > 0x1p28F;
  return logarithm_of_one_plus(is_far ? x : excess) + (is_far ? all(0.693147182F) : all(0));
}

LOCKSTEP_INLINE Packet area_sine(Packet x) {
  const Packet size = pabs(x);
  return with_sign_of(x, hyperbolic_area(size, size + x * x / (1 + square_root(1 + x * x))));
}

LOCKSTEP_INLINE Packet area_cosine(Packet x) {
  const Packet above = x < 1 ? all(not_a_number) : x - 1;
  return hyperbolic_area(x, above + square_root(above * (above + 2)));
}

LOCKSTEP_INLINE Packet area_tangent(Packet x) {
  return with_sign_of(x, logarithm_of_one_plus(2 * pabs(x) / (1 - pabs(x))) / 2);
}

LOCKSTEP_INLINE Packet sigmoid(Packet x) {
  const Packet small = exponential(-pabs(x));
  return (x < 0 ? small : all(1)) / (1 + small);
}

LOCKSTEP_INLINE Packet softplus(Packet x) {
  return pmax(x, all(0)) + logarithm_of_one_plus(exponential(-pabs(x)));
}

/// From the normal distribution's tail, since 1 + erf(x) cancels below 0. That tail is
/// e^(-x^2 / 2) times a smooth function, which is fitted here up to where floats end.
LOCKSTEP_INLINE Packet gelu(Packet x) {
  const Packet size = pmin(pabs(x), all(15));
  const Packet t = 1 / pmadd(size, all(0.25F), all(1));
  const Packet smooth =
      polynomial(t, 0.025178073F, -0.15012589F, 0.29050025F, -0.19924812F, 0.19715771F,
                 0.034931786F, 0.10322037F, 0.09859292F, 0.09979285F);
  const Packet tail = size * t * smooth * exponential(size * size * -0.5F);
  return x < 0 ? -tail : x - tail;
}

/// In float64, since the exponential magnifies the logarithm's error, and since small whole powers
/// should come out whole.
LOCKSTEP_INLINE Packet power(Packet base, Packet exponent) {
  const Doubles bases(pabs(base));
  Doubles powers(exponent);
  for (const int i : {0, 1})
    powers.halves[i] =
        Eigen::internal::pexp(powers.halves[i] * Eigen::internal::plog(bases.halves[i]));
  const auto is_whole = [](Packet x) { return x == Eigen::internal::pfloor(x); };
  Packet y = powers.rounded();
  y = base != base || exponent != exponent ? all(not_a_number) : y;  // NOLINT
  y = exponent == 0 || pabs(base) == 1 ? all(1) : y;
  const Packet of_root = base < 0 && base > -infinity ? all(not_a_number) : y;
  const Packet of_negative = !is_whole(exponent) ? of_root : is_whole(exponent / 2) ? y : -y;
  return has_sign(base) ? of_negative : y;
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
