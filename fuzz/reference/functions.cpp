#include "fuzz/reference/families.h"

namespace lockstep::fuzz {
namespace {

using Unary = std::function<Allowed(double)>;
using Binary = std::function<Allowed(double, double)>;
using OnIntegers = std::function<std::int64_t(std::int64_t, std::int64_t)>;

constexpr const char* exact = "exact";
constexpr const char* one_rounding = "1 ULP; exact if the result is a float";
constexpr const char* function_bound = "16 ULP";
constexpr const char* exponential_bound = "16 + 2 abs(x) ULP";

/// Beyond an exponent of 104 every float has overflowed or underflowed, and no more is granted.
double exponential_ulps(double exponent) {
  return function_ulps + 2 * std::min(std::abs(exponent), 104.0);
}

double exponent_of(const Allowed& x) {
  return x.has_range() ? std::max(std::abs(x.low), std::abs(x.high)) : 0;
}

/// `negative` of the part of x below zero, and the rest of x as it is.
Allowed below_zero(const Allowed& x, const std::function<Allowed(const Allowed&)>& negative) {
  if (!(x.low < 0) && !x.minus_infinity) return x;
  Allowed part = x;
  part.nan = part.plus_infinity = false;
  if (x.low >= 0) part.low = infinity;
  part.high = std::min(x.high, -0.0);

  Allowed result = negative(part);
  if (x.high >= 0) result.include(std::max(x.low, 0.0));
  if (x.high >= 0) result.include(x.high);
  result.nan |= x.nan;
  result.plus_infinity |= x.plus_infinity;
  if (!(x.value < 0)) result.value = x.value;
  return result;
}

Reference unary(const char* bound, const Unary& function, Domain domain = {}) {
  const auto evaluate = [function](const Operands& in, const NoOptions&) -> Expected {
    return {in[0].sizes, in[0].dtype,
            [&in, function](const Index& at) { return function(in[0].at(at)); }};
  };
  return define_reference<NoOptions>(bound, evaluate, domain);
}

Reference binary(const char* bound, const Binary& on_floats, const OnIntegers& on_integers = {},
                 Domain domain = {}) {
  const auto evaluate = [=](const Operands& in, const NoOptions&) -> Expected {
    return {broadcast_sizes(in[0].sizes, in[1].sizes), in[0].dtype, [=, &in](const Index& at) {
              const double a = in[0].broadcast(at);
              const double b = in[1].broadcast(at);
              if (in[0].dtype == DType::float32) return on_floats(a, b);
              return Allowed(
                  wrapped(on_integers(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b))));
            }};
  };
  return define_reference<NoOptions>(bound, evaluate, domain);
}

/// A function of the C library, within 16 ULP.
Reference function(double (*true_value)(double), Domain domain = {}) {
  return unary(
      function_bound, [=](double x) { return Allowed(true_value(x)).widened(function_ulps); },
      domain);
}

}  // namespace

Allowed exponential(const Allowed& x) {
  return mapped(x, [](double v) { return std::exp(v); }).widened(exponential_ulps(exponent_of(x)));
}

Allowed activated(const Allowed& x, Activation activation, double alpha_or_slope) {
  switch (activation) {
    case Activation::linear: return x;
    case Activation::relu: return mapped(x, [](double v) { return v < 0 ? 0 : v; });
    case Activation::relu6: return mapped(x, [](double v) { return v < 0 ? 0 : v > 6 ? 6 : v; });
    case Activation::sigmoid:
      return mapped(x, [](double v) { return 1 / (1 + std::exp(-v)); })
          .widened(exponential_ulps(exponent_of(x)));
    case Activation::elu:
      return below_zero(x, [&](const Allowed& v) {
        return mapped(v, [](double t) { return std::expm1(t); }).widened(function_ulps / 2 - 1) *
               alpha_or_slope;
      });
    default: return below_zero(x, [&](const Allowed& v) { return v * alpha_or_slope; });
  }
}

void add_elementwise_references(References& references) {
  references["exp"] = unary(exponential_bound, exponential, {-20, 20});
  references["log"] = function(std::log, {0, 10});
  references["relu"] = unary(exact, [](double x) { return activated(x, Activation::relu, 0); });

  references["add"] = binary(one_rounding, std::plus<Allowed>{}, std::plus{});
  references["sub"] = binary(one_rounding, std::minus<Allowed>{}, std::minus{});
  references["mul"] = binary(one_rounding, std::multiplies<Allowed>{}, std::multiplies{});
  references["div"] = binary("2.5 ULP", std::divides<Allowed>{});
}

}  // namespace lockstep::fuzz
