// The bounds of an engine that computes each op by its textbook formula, on GLSL's own functions.
// They follow from what GLSL ES allows those, as Khronos's conformance tests enforce it.

#include <numbers>

#include "fuzz/reference/families.h"

namespace lockstep::fuzz {
namespace {

/// Near 1, `log` has an absolute error of 2^-21. That of `log2` and a product has twice as much.
constexpr double log_error = 0x1p-20;
constexpr double trigonometry_error = 0x1p-11;
constexpr double angle_ulps = 4096;

Allowed glsl_log(const Allowed& x) { return logarithm(x).widened(0, log_error); }
Allowed glsl_sqrt(const Allowed& x) {
  return mapped(x, [](double v) { return std::sqrt(v); }).widened(function_ulps);
}
/// Beyond pi, nothing is promised; a range reduction in floats loses this much.
Allowed glsl_wave(double x, double value) {
  return Allowed(value).widened(0,
                                trigonometry_error * std::max(1.0, std::abs(x) / std::numbers::pi));
}
Allowed glsl_sinh(double x) { return (exponential(x) - exponential(-x)) / 2; }
Allowed glsl_cosh(double x) { return (exponential(x) + exponential(-x)) / 2; }
Allowed glsl_tanh(double x) {
  const Allowed small = exponential(-2 * std::abs(x));
  return std::copysign(1.0, x) * ((1 - small) / (1 + small));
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

double largest_magnitude(const Operand& x) {
  double largest = 0;
  for (const double value : x.values) largest = std::max(largest, std::abs(value));
  return largest;
}

Loosening by_absolute(double error) {
  return [error](const Index&, const Allowed& strict) { return strict.widened(0, error); };
}

/// `exp(x) - 1` is only as good as the 1.
template <class Options>
Loosening fused_elu(const Operands& /*in*/, const std::any& any) {
  const auto& options = std::any_cast<const Options&>(any);
  if (options.activation != Activation::elu) return {};
  return by_absolute(std::abs(options.alpha.value_or(1)) * function_ulps * epsilon);
}

/// Each term may be scaled before the sum, which is then no longer exact.
Loosening loose_mean(const Operands& in, const std::any& any) {
  const auto& axes = std::any_cast<const ReduceOptions&>(any).axes;
  double count = axes ? 1 : static_cast<double>(in[0].values.size());
  for (const std::int64_t axis : axes.value_or(Dims()))
    count *= static_cast<double>(in[0].sizes[axis]);
  return by_absolute((count + division_ulps + 1) * epsilon * largest_magnitude(in[0]));
}

/// As x * factor - mean * factor, with the scale in the factor.
Loosening loose_batch_norm(const Operands& in, const std::any& any) {
  const double added = as_float32(std::any_cast<const BatchNormOptions&>(any).epsilon);
  return [&in, added](const Index& at, const Allowed&) {
    const auto optional = [&](int index, double otherwise) {
      return in.optional(index) == nullptr ? otherwise : in[index].broadcast(at);
    };
    const Allowed factor = optional(3, 1) / glsl_sqrt(Allowed(in[2].broadcast(at)) + added);
    Sum total;
    total.add_all(
        std::array{in[0].at(at) * factor, -in[1].broadcast(at) * factor, Allowed(optional(4, 0))});
    return total.total();
  };
}

// A resize works out its source coordinates in floats.

double coordinate_error(const Operand& x) {
  return 8 * epsilon * static_cast<double>(std::max(x.sizes[-3], x.sizes[-2]));
}

Loosening resize_bilinear(const Operands& in, const std::any& /*options*/) {
  return by_absolute(4 * coordinate_error(in[0]) * largest_magnitude(in[0]));
}

Loosening resize_nearest(const Operands& in, const std::any& any) {
  return [&x = in[0], &options = std::any_cast<const ResizeOptions&>(any)](const Index& at,
                                                                           Allowed either) {
    const auto source = [&](int axis, double nudge) {
      const auto from = static_cast<double>(x.sizes[axis]);
      const auto to = static_cast<double>(options.size.at(axis + 3));
      const auto place = static_cast<double>(at[axis]);
      const double exact = options.align_corners
                               ? place * (from - 1) / std::max(to - 1, 1.0) + 0.5
                               : (place + (options.half_pixel_centers ? 0.5 : 0)) * from / to;
      return static_cast<std::int64_t>(
          std::clamp(exact + nudge * coordinate_error(x), 0.0, from - 1));
    };
    for (const double down : {-1, 1}) {
      for (const double across : {-1, 1})
        either.include(x.at(at.with(-3, source(-3, down)).with(-2, source(-2, across))));
    }
    return either;
  };
}

}  // namespace

void add_glsl_bounds(References& references) {
  const auto unary = [&](const char* op, Allowed (*formula)(double)) {
    references.at(op).loosen = [formula](const Operands& in, const std::any&) -> Loosening {
      return [formula, &in](const Index& at, const Allowed&) { return formula(in[0].at(at)); };
    };
  };
  const auto binary = [&](const char* op,
                          Allowed (*formula)(double, double, const Allowed& strict)) {
    references.at(op).loosen = [formula](const Operands& in, const std::any&) -> Loosening {
      return [formula, &in](const Index& at, const Allowed& strict) {
        return formula(in[0].broadcast(at), in[1].broadcast(at), strict);
      };
    };
  };
  const auto absolute = [&](const char* op, double error) {
    references.at(op).loosen = [error](const Operands&, const std::any&) {
      return by_absolute(error);
    };
  };

  unary("sin", [](double x) { return glsl_wave(x, std::sin(x)); });
  unary("cos", [](double x) { return glsl_wave(x, std::cos(x)); });
  unary("tan", [](double x) { return glsl_wave(x, std::sin(x)) / glsl_wave(x, std::cos(x)); });
  unary("atan", [](double x) { return Allowed(std::atan(x)).widened(angle_ulps); });
  unary("expm1", [](double x) { return exponential(x) - 1; });
  unary("log1p", [](double x) { return glsl_log(Allowed(x) + 1); });
  unary("sinh", glsl_sinh);
  unary("cosh", glsl_cosh);
  unary("tanh", glsl_tanh);
  unary("asinh", [](double x) { return glsl_log(x + glsl_sqrt(squared(x) + 1)); });
  unary("acosh", [](double x) { return glsl_log(x + glsl_sqrt(squared(x) - 1)); });
  unary("atanh",
        [](double x) { return (glsl_log(1 + Allowed(x)) - glsl_log(1 - Allowed(x))) / 2; });
  unary("softplus", [](double x) { return glsl_log(exponential(x) + 1); });
  binary("atan2", glsl_atan2);
  binary("pow", glsl_pow);
  binary("floor_div", [](double a, double b, const Allowed&) {
    return mapped(Allowed(a) / b, [](double v) { return std::floor(v); });
  });
  binary("mod", [](double a, double b, const Allowed&) {
    return a - b * mapped(Allowed(a) / b, [](double v) { return std::floor(v); });
  });
  for (const char* op : {"log", "logsumexp", "log_softmax"}) absolute(op, log_error);
  for (const char* op : {"asin", "acos"}) absolute(op, trigonometry_error);
  absolute("erf", function_ulps * epsilon);  // As 1 minus a polynomial times an exponential.

  references.at("elu").loosen = [](const Operands&, const std::any& options) {
    return by_absolute(std::abs(std::any_cast<const EluOptions&>(options).alpha) * function_ulps *
                       epsilon);
  };
  references.at("matmul").loosen = fused_elu<MatmulOptions>;
  references.at("conv2d").loosen = fused_elu<Conv2dOptions>;
  references.at("depthwise_conv2d").loosen = fused_elu<DepthwiseOptions>;
  references.at("mean").loosen = loose_mean;
  references.at("batch_norm").loosen = loose_batch_norm;
  references.at("resize_bilinear").loosen = resize_bilinear;
  references.at("resize_nearest").loosen = resize_nearest;
}

}  // namespace lockstep::fuzz
