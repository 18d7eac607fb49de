// The functions of one element.

#include <numbers>

#include "fuzz/reference/families/glsl.h"

namespace lockstep::fuzz {
namespace {

using Real = double (*)(double);
using Unary = std::function<Allowed(const Allowed&)>;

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

Expected each_element(const Operands& in, DType dtype, const Unary& function) {
  return {in[0].sizes, dtype, [=, &in](const Index& at) { return function(in[0](at)); }};
}

OpEntry unary(const char* bound, const Unary& on_floats, Domain domain = {},
              std::int64_t (*on_integers)(std::int64_t) = nullptr) {
  const Unary wrapping = [=](const Allowed& x) {
    return wrapped(on_integers(integer(x)), x.is_exact());
  };
  const auto reference = [=](const Operands& in, const NoOptions&) {
    return each_element(in, in[0].dtype, in[0].dtype == DType::int32 ? wrapping : on_floats);
  };
  return {.bound = bound, .reference = reference, .domain = domain};
}

OpEntry exactly(Real true_value, std::int64_t (*on_integers)(std::int64_t) = nullptr) {
  return unary(
      exact, [=](const Allowed& x) { return mapped(x, true_value); }, {-9, 9}, on_integers);
}

OpEntry function(Real true_value, Domain domain = {}) {
  return unary(
      "16 ULP", [=](const Allowed& x) { return mapped(x, true_value).widened(function_ulps); },
      domain);
}

/// For a function with turning points. Its second derivative is at most 1, which bounds how far it
/// strays from the chord; and it never turns further than 2 from where it has been.
Allowed curved(const Allowed& x, Real true_value) {
  const double width = x.has_range() ? std::min(x.high - x.low, 4.0) : 0;
  const Allowed ends = mapped(x, true_value);
  return width > 0 ? ends.widened(0, width * width / 8) : ends;
}

OpEntry turning(Real true_value, Domain domain = {}) {
  return unary(
      "16 ULP", [=](const Allowed& x) { return curved(x, true_value).widened(function_ulps); },
      domain);
}

OpEntry on_exponential(Real true_value) {
  return unary(exponential_bound,
               [=](const Allowed& x) {
                 return mapped(x, true_value).widened(exponential_ulps(exponent_of(x)));
               },
               {-20, 20});
}

OpEntry activation(const char* bound, Activation which) {
  return unary(bound, [=](const Allowed& x) { return activated(x, which, 0); }, {-9, 9});
}

template <class Options>
OpEntry with_alpha(const char* bound, Activation which) {
  return {bound,
          [=](const Operands& in, const Options& options) {
            return each_element(in, DType::float32, [=](const Allowed& x) {
              return activated(x, which, as_float32(options.alpha));
            });
          },
          [](ShapeRng& draw) -> Proposal {
            return {{draw.subject()}, draw.chance(0.3) ? Options{} : Options{draw.number()}};
          }};
}

OpEntry test(bool (*holds)(double)) {
  return {exact, [=](const Operands& in, const NoOptions&) {
            return each_element(in, DType::boolean,
                                [=](const Allowed& x) { return mapped(x, holds); });
          }};
}

Allowed tangent(const Allowed& x) {
  const Allowed ends = mapped(x, Real{std::tan}).widened(function_ulps);
  const bool has_pole =
      x.low < x.high && (x.high - x.low > 1 || std::tan(x.low) > std::tan(x.high));
  return has_pole ? Allowed::anything(ends.value) : ends;
}

/// GLSL lets it be 1 / inversesqrt(x), and grants that function 2 ULP.
Allowed square_root(const Allowed& x) {
  Allowed root = 1 / mapped(x, [](double v) { return 1 / std::sqrt(v); }).widened(2);
  root.value = std::sqrt(x.value);
  return root;
}

/// Below 0 it is nearly exp(x). Above, only a part of the exponential's error reaches 1 + exp(-x);
/// and a relative error is up to twice as many ULP.
double sigmoid_ulps(double x) {
  if (!(x >= 0)) return exponential_ulps(x);
  const double y = 1 / (1 + std::exp(-x));
  return 2 * y * ((1 - y) * exponential_ulps(x) + 1) + division_ulps;
}

Allowed softplus(const Allowed& x) {
  return mapped(x, [](double v) { return v > 40 ? v : std::log1p(std::exp(v)); })
      .widened(exponential_ulps(std::min(x.low, 0.0)));
}

/// An addition, a product and a division, whose relative errors add up.
Allowed hard_swish(const Allowed& x) {
  return curved(x, [](double v) { return v < -3 ? 0 : v * smaller(v + 3, 6) / 6; }) *
         Allowed(1).widened(1 + division_ulps);
}

Allowed gelu(const Allowed& x) {
  const Real value = [](double v) {
    return v == -infinity ? 0 : v * std::erfc(-v / std::numbers::sqrt2) / 2;
  };
  return curved(x, value).widened(x.low < 0 ? exponential_ulps(x.low * x.low / 2) : function_ulps);
}

double clipped(double x, DType dtype, const ClipOptions& options) {
  const double low = options.min.value_or(-infinity);
  const double high = options.max.value_or(infinity);
  if (dtype == DType::float32) return smaller(larger(x, as_float32(low)), as_float32(high));
  return std::clamp<double>(smaller(larger(x, std::ceil(low)), std::floor(high)), INT32_MIN,
                            INT32_MAX);
}

Expected clip(const Operands& in, const ClipOptions& options) {
  return each_element(in, in[0].dtype, [=, dtype = in[0].dtype](const Allowed& x) {
    return mapped(x, [&](double v) { return clipped(v, dtype, options); });
  });
}

Expected cast(const Operands& in, const CastOptions& options) {
  return each_element(in, options.dtype, [to = options.dtype, &in](const Allowed& x) {
    if (to == in[0].dtype) return x;
    if (to == DType::float32) return x.rounded();
    return mapped(x, [to](double v) -> double {
      if (to == DType::boolean) return v != 0 ? 1 : 0;
      return std::isnan(v) ? 0 : std::clamp<double>(std::trunc(v), INT32_MIN, INT32_MAX);
    });
  });
}

Proposal propose_clip(ShapeRng& draw) {
  const TensorSpec x = draw.subject();
  const auto bound = [&] {
    return draw.chance(0.75) ? std::optional(draw.number(x.dtype)) : std::nullopt;
  };
  ClipOptions options{bound(), bound()};
  if (options.min > options.max && draw.chance(0.9)) std::swap(options.min, options.max);
  return {{x}, options};
}

Proposal propose_cast(ShapeRng& draw) {
  return {{draw.subject()}, CastOptions{draw.pick({DType::float32, DType::int32, DType::boolean})}};
}

/// With the textbook formula that bounds it on GLSL's functions.
OpEntry as_formula(OpEntry entry, Allowed (*formula)(double)) {
  entry.glsl = [formula](const Operands& in, const NoOptions&) -> GlslBound {
    return [formula, &in](const Index& at, const Allowed&) { return formula(in[0].at(at)); };
  };
  return entry;
}

Allowed glsl_log(const Allowed& x) { return logarithm(x).widened(0, log_error); }
/// Beyond pi, nothing is promised; a range reduction in floats loses this much.
Allowed glsl_wave(double x, double value) {
  return Allowed(value).widened(0,
                                trigonometry_error * std::max(1.0, std::abs(x) / std::numbers::pi));
}
Allowed glsl_sin(double x) { return glsl_wave(x, std::sin(x)); }
Allowed glsl_cos(double x) { return glsl_wave(x, std::cos(x)); }
Allowed glsl_sinh(double x) { return (exponential(x) - exponential(-x)) / 2; }
Allowed glsl_cosh(double x) { return (exponential(x) + exponential(-x)) / 2; }
Allowed glsl_tanh(double x) {
  const Allowed small = exponential(-2 * std::abs(x));
  return std::copysign(1.0, x) * ((1 - small) / (1 + small));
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

Allowed activated(const Allowed& x, Activation activation, const Allowed& alpha_or_slope) {
  switch (activation) {
    case Activation::linear: return x;
    case Activation::relu: return mapped(x, [](double v) { return v < 0 ? 0 : v; });
    case Activation::relu6: return mapped(x, [](double v) { return v < 0 ? 0 : v > 6 ? 6 : v; });
    case Activation::sigmoid:
      return mapped(x, [](double v) { return 1 / (1 + std::exp(-v)); })
          .widened(std::max(sigmoid_ulps(x.low), sigmoid_ulps(x.high)));
    case Activation::elu:
      return below_zero(x, [&](const Allowed& v) {
        return mapped(v, [](double t) { return std::expm1(t); }).widened(function_ulps / 2 - 1) *
               alpha_or_slope;
      });
    default: return below_zero(x, [&](const Allowed& v) { return v * alpha_or_slope; });
  }
}

void add_function_entries(OpEntries& entries) {
  using Integer = std::int64_t;
  entries["abs"] = exactly(std::abs, std::abs);
  entries["neg"] = exactly([](double x) { return -x; }, [](Integer x) { return -x; });
  entries["sign"] = exactly([](double x) { return std::abs(x) > 0 ? std::copysign(1.0, x) : x; },
                            [](Integer x) { return std::clamp<Integer>(x, -1, 1); });
  entries["square"] = unary(one_rounding, squared, {}, [](Integer x) { return x * x; });
  entries["ceil"] = exactly(std::ceil);
  entries["floor"] = exactly(std::floor);
  entries["round"] = exactly(std::nearbyint);
  entries["sqrt"] = unary("that of 1 / rsqrt(x), with 2 ULP for the rsqrt", square_root, {0, 10});
  entries["rsqrt"] = function([](double x) { return 1 / std::sqrt(x); }, {0, 10});
  entries["reciprocal"] = unary("2.5 ULP", [](const Allowed& x) { return 1 / x; });
  entries["exp"] = on_exponential(std::exp);
  entries["expm1"] =
      as_formula(on_exponential(std::expm1), [](double x) { return exponential(x) - 1; });
  (entries["log"] = function(std::log, {0, 10})).glsl = off_by(log_error);
  entries["log1p"] =
      as_formula(function(std::log1p, {-1, 4}), [](double x) { return glsl_log(Allowed(x) + 1); });
  entries["sin"] = as_formula(turning(std::sin, {-20, 20}), glsl_sin);
  entries["cos"] = as_formula(turning(std::cos, {-20, 20}), glsl_cos);
  entries["tan"] = as_formula(unary("16 ULP", tangent, {-20, 20}),
                              [](double x) { return glsl_sin(x) / glsl_cos(x); });
  (entries["asin"] = function(std::asin, {-1, 1})).glsl = off_by(trigonometry_error);
  (entries["acos"] = function(std::acos, {-1, 1})).glsl = off_by(trigonometry_error);
  entries["atan"] = as_formula(function(std::atan),
                               [](double x) { return Allowed(std::atan(x)).widened(angle_ulps); });
  entries["sinh"] = as_formula(on_exponential(std::sinh), glsl_sinh);
  entries["cosh"] = as_formula(on_exponential(std::cosh), glsl_cosh);
  entries["tanh"] = as_formula(function(std::tanh), glsl_tanh);
  entries["asinh"] = as_formula(function(std::asinh),
                                [](double x) { return glsl_log(x + glsl_sqrt(squared(x) + 1)); });
  entries["acosh"] = as_formula(function(std::acosh, {1, 10}),
                                [](double x) { return glsl_log(x + glsl_sqrt(squared(x) - 1)); });
  entries["atanh"] = as_formula(function(std::atanh, {-1, 1}), [](double x) {
    return (glsl_log(1 + Allowed(x)) - glsl_log(1 - Allowed(x))) / 2;
  });
  // In GLSL, it is 1 minus a polynomial times an exponential.
  (entries["erf"] = function(std::erf)).glsl = off_by(function_ulps * epsilon);

  entries["sigmoid"] =
      activation("below 0, 16 + 2 abs(x) ULP; above, from 12 down to 4.5", Activation::sigmoid);
  entries["softplus"] = as_formula(unary("16 ULP; below 0, 16 + 2 abs(x) ULP", softplus, {-20, 20}),
                                   [](double x) { return glsl_log(exponential(x) + 1); });
  entries["relu"] = activation(exact, Activation::relu);
  entries["relu6"] = activation(exact, Activation::relu6);
  entries["gelu"] = unary("16 ULP; below 0, 16 + x^2 ULP", gelu);
  entries["hard_swish"] = unary("that of x * relu6(x + 3) / 6", hard_swish);
  (entries["elu"] = with_alpha<EluOptions>("16 ULP", Activation::elu)).glsl =
      [](const Operands&, const EluOptions& options) { return glsl_elu(options.alpha); };
  entries["leaky_relu"] = with_alpha<LeakyReluOptions>(one_rounding, Activation::leaky_relu);
  entries["clip"] = {exact, clip, propose_clip};

  entries["is_nan"] = test([](double x) { return std::isnan(x); });
  entries["is_inf"] = test([](double x) { return std::isinf(x); });
  entries["is_finite"] = test([](double x) { return std::isfinite(x); });
  entries["logical_not"] = test([](double x) { return x == 0; });
  entries["cast"] = {one_rounding, cast, propose_cast};
  for (const char* op : {"hard_swish", "rsqrt", "exp",   "expm1", "log",  "log1p", "sin",
                         "cos",        "tan",   "asin",  "acos",  "atan", "sinh",  "cosh",
                         "tanh",       "asinh", "acosh", "atanh", "erf",  "gelu",  "elu"})
    entries[op].revision = 2;
  for (const char* op : {"sqrt", "sigmoid", "softplus"}) entries[op].revision = 3;
}

}  // namespace lockstep::fuzz
