// The functions of two or three elements.

#include <numbers>

#include "fuzz/reference/families/glsl.h"

namespace lockstep::fuzz {
namespace {

using Integer = std::int64_t;
using OnReals = double (*)(double, double);
using OnFloats = std::function<Allowed(const Allowed&, const Allowed&)>;
using OnIntegers = std::function<Integer(Integer, Integer)>;

Expected pairwise(const Operands& in, DType dtype, const OnFloats& function) {
  return {broadcast_sizes(in[0].sizes, in[1].sizes), dtype,
          [=, &in](const Index& at) { return function(in[0](at), in[1](at)); }};
}

/// `formula` is the textbook's, on GLSL's functions.
OpEntry binary(const char* bound, const OnFloats& on_floats, const OnIntegers& on_integers = {},
               Allowed (*formula)(double, double, const Allowed& strict) = nullptr) {
  const OnFloats wrapping = [=](const Allowed& a, const Allowed& b) {
    return wrapped(on_integers(integer(a), integer(b)), a.is_exact() && b.is_exact());
  };
  OpEntry entry{bound, [=](const Operands& in, const NoOptions&) {
                  return pairwise(in, in[0].dtype,
                                  in[0].dtype == DType::int32 ? wrapping : on_floats);
                }};
  if (formula == nullptr) return entry;
  entry.glsl = [formula](const Operands& in, const NoOptions&) -> GlslBound {
    return [formula, &in](const Index& at, const Allowed& strict) {
      return formula(in[0].broadcast(at), in[1].broadcast(at), strict);
    };
  };
  return entry;
}

OnFloats monotonic(OnReals function, double ulps = 0) {
  return [=](const Allowed& a, const Allowed& b) {
    return ulps > 0 ? mapped(a, b, function).widened(ulps) : mapped(a, b, function);
  };
}

/// For a function with jumps, through which no range is carried.
OnFloats jumping(Allowed (*function)(double, double)) {
  return [=](const Allowed& a, const Allowed& b) {
    const Allowed result = function(a.value, b.value);
    return a.is_exact() && b.is_exact() ? result : Allowed::anything(result.value);
  };
}

template <class Holds>
Expected relation(const Operands& in, const NoOptions& /*options*/) {
  return pairwise(in, DType::boolean, [](const Allowed& a, const Allowed& b) {
    const OnReals holds = [](double x, double y) -> double { return Holds{}(x, y); };
    Allowed result = mapped(a, b, holds);
    // Where the two overlap, they may be equal.
    const double shared = std::max(a.low, b.low);
    if (shared <= std::min(a.high, b.high)) result.include(holds(shared, shared));
    return result;
  });
}

Allowed floored_remainder(double a, double b) {
  const double remainder = std::fmod(a, b);
  return Allowed(remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder)
      .rounded();
}

Allowed floor_div(double a, double b) {
  if (b == 0) return a / b;
  if (!std::isfinite(a)) return not_a_number;
  // Two floats' quotient of this size is either whole, or too far from it for a double to round.
  const double quotient = a != 0 && std::isinf(b) && (a < 0) != (b < 0) ? -1 : std::floor(a / b);
  return std::abs(quotient) <= 0x1p24 ? quotient : Allowed(quotient).widened(division_ulps + 1);
}

Integer floor_div_integers(Integer a, Integer b) {
  return b == 0 ? 0
                : static_cast<Integer>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

Allowed power(const Allowed& a, const Allowed& b) {
  const Allowed ends = mapped(a, b, std::pow);
  if (a.is_exact() && b.is_exact())
    return ends.widened(b.value == 0 ? 0 : exponential_ulps(b.value * std::log(std::abs(a.value))));
  const bool jumps = !b.is_finite() || (b.low < b.high && (a.low <= 0 || a.minus_infinity));
  return jumps ? Allowed::anything(ends.value) : ends.widened(exponential_ulps(infinity));
}

Expected where(const Operands& in, const NoOptions& /*options*/) {
  return {broadcast_sizes(in[0].sizes, broadcast_sizes(in[1].sizes, in[2].sizes)), in[1].dtype,
          [&in](const Index& at) {
            const Allowed holds = in[0](at);
            Allowed chosen = in[holds.value != 0 ? 1 : 2](at);
            if (!holds.is_exact()) chosen.include(in[holds.value != 0 ? 2 : 1](at));
            return chosen;
          }};
}

/// GLSL leaves the angle of the origin open, and need not tell -0 from 0.
Allowed glsl_atan2(double a, double b, const Allowed& strict) {
  const bool is_open = a == 0 && (b == 0 || std::signbit(a));
  return strict.widened(angle_ulps, is_open ? 2 * std::numbers::pi + trigonometry_error : 0);
}

/// As exp2(b * log2(a)). Without infinities, log2(0) is that of the smallest float.
Allowed glsl_pow(double a, double b, const Allowed& strict) {
  return strict.widened(2 * std::abs(b) * log_error / epsilon,
                        a == 0 && b > 0 ? std::pow(0x1p-126, b) : 0);
}

Allowed glsl_floor_div(double a, double b, const Allowed& /*strict*/) {
  return mapped(Allowed(a) / b, [](double v) { return std::floor(v); });
}

}  // namespace

void add_arithmetic_entries(OpEntries& entries) {
  entries["add"] = binary(one_rounding, std::plus{}, std::plus{});
  entries["sub"] = binary(one_rounding, std::minus{}, std::minus{});
  entries["mul"] = binary(one_rounding, std::multiplies{}, std::multiplies{});
  entries["div"] = binary("2.5 ULP", std::divides{});
  entries["minimum"] = binary(exact, monotonic(smaller), std::ranges::min);
  entries["maximum"] = binary(exact, monotonic(larger), std::ranges::max);
  entries["squared_difference"] = binary(
      "1 ULP in the difference, and 1 in the square",
      [](const Allowed& a, const Allowed& b) { return squared(a - b); },
      [](Integer a, Integer b) {
        return static_cast<std::int32_t>(a - b) * Integer{static_cast<std::int32_t>(a - b)};
      });
  entries["floor_div"] = binary("exact up to 2^24, then 3.5 ULP", jumping(floor_div),
                                floor_div_integers, glsl_floor_div);
  entries["mod"] = binary(
      one_rounding, jumping(floored_remainder),
      [](Integer a, Integer b) { return b == 0 ? 0 : a - b * floor_div_integers(a, b); },
      [](double a, double b, const Allowed& strict) {
        return a - b * glsl_floor_div(a, b, strict);
      });
  entries["pow"] = binary("16 + 2 abs(b log a) ULP", power, {}, glsl_pow);
  entries["atan2"] = binary("16 ULP", monotonic(std::atan2, function_ulps), {}, glsl_atan2);
  entries["pow"].revision = entries["atan2"].revision = 2;
  entries["prelu"] = binary(one_rounding, [](const Allowed& x, const Allowed& slope) {
    return activated(x, Activation::prelu, slope);
  });

  entries["equal"] = {exact, relation<std::equal_to<>>};
  entries["not_equal"] = entries["logical_xor"] = {exact, relation<std::not_equal_to<>>};
  entries["less"] = {exact, relation<std::less<>>};
  entries["less_equal"] = {exact, relation<std::less_equal<>>};
  entries["greater"] = {exact, relation<std::greater<>>};
  entries["greater_equal"] = {exact, relation<std::greater_equal<>>};
  entries["logical_and"] = {exact, relation<std::logical_and<>>};
  entries["logical_or"] = {exact, relation<std::logical_or<>>};
  entries["where"] = {exact, where};
}

}  // namespace lockstep::fuzz
