#include "fuzz/reference/families.h"

namespace lockstep::fuzz {
namespace {

using Integer = std::int64_t;
using OnFloats = std::function<Allowed(double, double)>;
using OnIntegers = std::function<Integer(Integer, Integer)>;

Expected pairwise(const Operands& in, DType dtype, const OnFloats& function) {
  return {broadcast_sizes(in[0].sizes, in[1].sizes), dtype,
          [=, &in](const Index& at) { return function(in[0].broadcast(at), in[1].broadcast(at)); }};
}

Reference binary(const char* bound, const OnFloats& on_floats, const OnIntegers& on_integers = {}) {
  const OnFloats wrapping = [=](double a, double b) {
    return wrapped(on_integers(static_cast<Integer>(a), static_cast<Integer>(b)));
  };
  return define_reference<NoOptions>(bound, [=](const Operands& in, const NoOptions&) {
    return pairwise(in, in[0].dtype, in[0].dtype == DType::int32 ? wrapping : on_floats);
  });
}

Reference relation(const std::function<bool(double, double)>& holds) {
  return define_reference<NoOptions>(exact, [=](const Operands& in, const NoOptions&) {
    return pairwise(in, DType::boolean, [=](double a, double b) { return holds(a, b) ? 1 : 0; });
  });
}

double floored_remainder(double a, double b) {
  const double remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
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

Allowed power(double a, double b) {
  return Allowed(std::pow(a, b)).widened(b == 0 ? 0 : exponential_ulps(b * std::log(std::abs(a))));
}

Expected where(const Operands& in, const NoOptions& /*options*/) {
  return {broadcast_sizes(in[0].sizes, broadcast_sizes(in[1].sizes, in[2].sizes)), in[1].dtype,
          [&in](const Index& at) { return in[in[0].broadcast(at) != 0 ? 1 : 2].broadcast(at); }};
}

}  // namespace

void add_arithmetic_references(References& references) {
  references["add"] = binary(one_rounding, std::plus<Allowed>{}, std::plus{});
  references["sub"] = binary(one_rounding, std::minus<Allowed>{}, std::minus{});
  references["mul"] = binary(one_rounding, std::multiplies<Allowed>{}, std::multiplies{});
  references["div"] = binary("2.5 ULP", std::divides<Allowed>{});
  references["minimum"] = binary(exact, smaller, std::ranges::min);
  references["maximum"] = binary(exact, larger, std::ranges::max);
  references["squared_difference"] = binary(
      "1 ULP in the difference, and 1 in the square",
      [](double a, double b) { return squared(Allowed(a) - b); },
      [](Integer a, Integer b) {
        return static_cast<std::int32_t>(a - b) * Integer{static_cast<std::int32_t>(a - b)};
      });
  references["floor_div"] = binary("exact up to 2^24, then 3.5 ULP", floor_div, floor_div_integers);
  references["mod"] = binary(
      one_rounding, [](double a, double b) { return Allowed(floored_remainder(a, b)).rounded(); },
      [](Integer a, Integer b) { return b == 0 ? 0 : a - b * floor_div_integers(a, b); });
  references["pow"] = binary("16 + 2 abs(b log a) ULP", power);
  references["atan2"] = binary("16 ULP", [](double a, double b) {
    return Allowed(std::atan2(a, b)).widened(function_ulps);
  });
  references["prelu"] = binary(
      one_rounding, [](double x, double slope) { return activated(x, Activation::prelu, slope); });

  references["equal"] = relation(std::equal_to{});
  references["not_equal"] = relation(std::not_equal_to{});
  references["less"] = relation(std::less{});
  references["less_equal"] = relation(std::less_equal{});
  references["greater"] = relation(std::greater{});
  references["greater_equal"] = relation(std::greater_equal{});
  references["logical_and"] = relation([](double a, double b) { return a + b == 2; });
  references["logical_or"] = relation([](double a, double b) { return a + b >= 1; });
  references["logical_xor"] = relation([](double a, double b) { return a + b == 1; });
  references["where"] = define_reference<NoOptions>(exact, where);
}

}  // namespace lockstep::fuzz
