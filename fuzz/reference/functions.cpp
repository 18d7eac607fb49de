#include <numbers>

#include "fuzz/reference/families.h"

namespace lockstep::fuzz {
namespace {

using Unary = std::function<Allowed(double)>;

constexpr const char* exponential_bound = "16 + 2 abs(x) ULP";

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

/// `function` takes an element, its dtype, and the options.
template <class Options>
Reference with_options(const char* bound, auto function, Domain domain = {}) {
  const auto evaluate = [function](const Operands& in, const Options& options) -> Expected {
    return {in[0].sizes, in[0].dtype, [=, &in](const Index& at) -> Allowed {
              return function(in[0].at(at), in[0].dtype, options);
            }};
  };
  return define_reference<Options>(bound, evaluate, domain);
}

Reference unary(const char* bound, const Unary& on_floats, Domain domain = {},
                std::int64_t (*on_integers)(std::int64_t) = nullptr) {
  const auto function = [=](double x, DType dtype, const NoOptions&) {
    return dtype == DType::int32 ? wrapped(on_integers(static_cast<std::int64_t>(x)))
                                 : on_floats(x);
  };
  return with_options<NoOptions>(bound, function, domain);
}

Reference exactly(double (*true_value)(double),
                  std::int64_t (*on_integers)(std::int64_t) = nullptr) {
  return unary(exact, true_value, {-9, 9}, on_integers);
}

Reference function(double (*true_value)(double), Domain domain = {}) {
  return unary(
      "16 ULP", [=](double x) { return Allowed(true_value(x)).widened(function_ulps); }, domain);
}

Reference on_exponential(double (*true_value)(double)) {
  return unary(exponential_bound,
               [=](double x) { return Allowed(true_value(x)).widened(exponential_ulps(x)); },
               {-20, 20});
}

Reference activation(const char* bound, Activation which) {
  return unary(bound, [=](double x) { return activated(x, which, 0); }, {-9, 9});
}

template <class Options>
Reference with_alpha(const char* bound, Activation which) {
  return with_options<Options>(bound, [=](double x, DType, const Options& options) {
    return activated(x, which, as_float32(options.alpha));
  });
}

Reference test(bool (*holds)(double)) {
  return define_reference<NoOptions>(exact, [=](const Operands& in, const NoOptions&) -> Expected {
    return {in[0].sizes, DType::boolean,
            [=, &in](const Index& at) { return holds(in[0].at(at)) ? 1 : 0; }};
  });
}

Allowed gelu(double x) {
  const double value = x == -infinity ? 0 : x * std::erfc(-x / std::numbers::sqrt2) / 2;
  return Allowed(value).widened(x < 0 ? exponential_ulps(x * x / 2) : function_ulps);
}

double clip(double x, DType dtype, const ClipOptions& options) {
  const double low = options.min.value_or(-infinity);
  const double high = options.max.value_or(infinity);
  if (dtype == DType::float32) return smaller(larger(x, as_float32(low)), as_float32(high));
  return std::clamp<double>(smaller(larger(x, std::ceil(low)), std::floor(high)), INT32_MIN,
                            INT32_MAX);
}

Expected cast(const Operands& in, const CastOptions& options) {
  return {in[0].sizes, options.dtype, [=, &in](const Index& at) -> Allowed {
            const double x = in[0].at(at);
            if (options.dtype == in[0].dtype) return x;
            if (options.dtype == DType::boolean) return x != 0 ? 1 : 0;
            if (options.dtype == DType::float32) return Allowed(x).rounded();
            return std::isnan(x) ? 0 : std::clamp<double>(std::trunc(x), INT32_MIN, INT32_MAX);
          }};
}

}  // namespace

// Beyond an exponent of 104 every float has overflowed or underflowed, and no more is granted.
double exponential_ulps(double exponent) {
  return function_ulps + 2 * std::fmin(std::abs(exponent), 104.0);
}

Allowed squared(const Allowed& x) {
  return mapped(x, [](double v) { return v * v; }).rounded();
}

Allowed logarithm(const Allowed& x) {
  return mapped(x, [](double v) { return std::log(v); }).widened(function_ulps);
}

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

void add_function_references(References& references) {
  using Integer = std::int64_t;
  references["abs"] = exactly(std::abs, std::abs);
  references["neg"] = exactly([](double x) { return -x; }, [](Integer x) { return -x; });
  references["sign"] = exactly([](double x) { return x > 0   ? 1
                                                     : x < 0 ? -1
                                                             : x; },
                               [](Integer x) { return std::clamp<Integer>(x, -1, 1); });
  references["square"] = unary(one_rounding, squared, {}, [](Integer x) { return x * x; });
  references["ceil"] = exactly(std::ceil);
  references["floor"] = exactly(std::floor);
  references["round"] = exactly(std::nearbyint);
  references["sqrt"] = function(std::sqrt, {0, 10});
  references["rsqrt"] = function([](double x) { return 1 / std::sqrt(x); }, {0, 10});
  references["reciprocal"] = unary("2.5 ULP", [](double x) { return Allowed(1) / x; });
  references["exp"] = on_exponential(std::exp);
  references["expm1"] = on_exponential(std::expm1);
  references["log"] = function(std::log, {0, 10});
  references["log1p"] = function(std::log1p, {-1, 4});
  references["sin"] = function(std::sin, {-20, 20});
  references["cos"] = function(std::cos, {-20, 20});
  references["tan"] = function(std::tan, {-20, 20});
  references["asin"] = function(std::asin, {-1, 1});
  references["acos"] = function(std::acos, {-1, 1});
  references["atan"] = function(std::atan);
  references["sinh"] = on_exponential(std::sinh);
  references["cosh"] = on_exponential(std::cosh);
  references["tanh"] = function(std::tanh);
  references["asinh"] = function(std::asinh);
  references["acosh"] = function(std::acosh, {1, 10});
  references["atanh"] = function(std::atanh, {-1, 1});
  references["erf"] = function(std::erf);

  references["sigmoid"] = activation(exponential_bound, Activation::sigmoid);
  references["softplus"] =
      on_exponential([](double x) { return x > 40 ? x : std::log1p(std::exp(x)); });
  references["relu"] = activation(exact, Activation::relu);
  references["relu6"] = activation(exact, Activation::relu6);
  references["gelu"] = unary("16 ULP; below 0, 16 + x^2 ULP", gelu);
  references["hard_swish"] =
      function([](double x) { return x < -3 ? 0 : x * smaller(x + 3, 6) / 6; });
  references["elu"] = with_alpha<EluOptions>("16 ULP", Activation::elu);
  references["leaky_relu"] = with_alpha<LeakyReluOptions>(one_rounding, Activation::leaky_relu);
  references["clip"] = with_options<ClipOptions>(exact, clip);

  references["is_nan"] = test([](double x) { return std::isnan(x); });
  references["is_inf"] = test([](double x) { return std::isinf(x); });
  references["is_finite"] = test([](double x) { return std::isfinite(x); });
  references["logical_not"] = test([](double x) { return x == 0; });
  references["cast"] = define_reference<CastOptions>(one_rounding, cast);
}

}  // namespace lockstep::fuzz
