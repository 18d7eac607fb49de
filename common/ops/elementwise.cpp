#include "common/ops/elementwise.h"

#include <algorithm>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/ops/axes.h"
#include "common/ops/chain.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec broadcast_all(const OperandSpecs& operands) {
  TensorSpec result = *operands.back();
  for (const auto& operand : operands) result.shape = broadcast(operand->shape, result.shape);
  return result;
}

template <class Options = NoOptions>
Op lanewise(std::string_view name, std::string_view summary,
            const std::vector<Parameter>& parameters, const std::vector<DType>& dtypes = floats()) {
  return define_op<Options>(
      name, summary, parameters, dtypes,
      [](const OperandSpecs& operands, const Options&) { return broadcast_all(operands); });
}

Op predicate(std::string_view name, std::string_view summary,
             const std::vector<Parameter>& parameters, const std::vector<DType>& dtypes) {
  return define_op<NoOptions>(name, summary, parameters, dtypes,
                              [](const OperandSpecs& operands, const NoOptions&) {
                                return TensorSpec{broadcast_all(operands).shape, DType::boolean};
                              });
}

TensorSpec infer_clip(const OperandSpecs& operands, const ClipOptions& options) {
  clip_bounds(options, operands[0]->dtype);
  return *operands[0];
}

TensorSpec infer_cast(const OperandSpecs& operands, const CastOptions& options) {
  return {operands[0]->shape, options.dtype};
}

}  // namespace

std::array<double, 2> clip_bounds(const ClipOptions& options, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double low = options.min.value_or(-infinity);
  const double high = options.max.value_or(infinity);
  if (dtype == DType::float32) return {to_float(low), to_float(high)};
  require(!std::isnan(low) && !std::isnan(high), "a bound on int32 values is NaN");
  return {std::clamp<double>(std::ceil(low), INT32_MIN, INT32_MAX),
          std::clamp<double>(std::floor(high), INT32_MIN, INT32_MAX)};
}

std::array<double, 2> parameters_of(const Chain::Link& link) {
  if (const auto* clip = std::any_cast<ClipOptions>(&link.options))
    return clip_bounds(*clip, link.dtype);
  if (const auto* elu = std::any_cast<EluOptions>(&link.options)) return {to_float(elu->alpha)};
  if (const auto* leaky = std::any_cast<LeakyReluOptions>(&link.options))
    return {to_float(leaky->alpha)};
  return {};
}

void add_elementwise_ops(OpTable& all) {
  OpTable table;
  using DTypes = std::vector<DType>;
  const auto unary = [&](const char* name, const char* summary, const DTypes& dtypes = floats()) {
    table.add(lanewise(name, summary, {{"x"}}, dtypes));
  };
  const auto binary = [&](const char* name, const char* summary, const DTypes& dtypes = floats()) {
    table.add(lanewise(name, summary, {{"a"}, {"b"}}, dtypes));
  };
  const auto test = [&](const char* name, const char* summary) {
    table.add(predicate(name, summary, {{"x"}}, floats()));
  };
  const auto comparison = [&](const char* name, const char* summary, const DTypes& dtypes) {
    table.add(predicate(name, summary, {{"a"}, {"b"}}, dtypes));
  };

  unary("abs", "Absolute value", numbers());
  unary("neg", "-x", numbers());
  unary("sign", "-1, 0 or 1; NaN for NaN", numbers());
  unary("square", "x * x", numbers());
  unary("ceil", "Rounds up");
  unary("floor", "Rounds down");
  unary("round", "Rounds to the nearest whole number, halves to even");
  unary("sqrt", "Square root");
  unary("rsqrt", "1 / sqrt(x)");
  unary("reciprocal", "1 / x");
  unary("exp", "e to the power x");
  unary("expm1", "exp(x) - 1, accurate near 0");
  unary("log", "Natural logarithm");
  unary("log1p", "log(1 + x), accurate near 0");
  unary("sin", "Sine");
  unary("cos", "Cosine");
  unary("tan", "Tangent");
  unary("asin", "Inverse sine");
  unary("acos", "Inverse cosine");
  unary("atan", "Inverse tangent");
  unary("sinh", "Hyperbolic sine");
  unary("cosh", "Hyperbolic cosine");
  unary("tanh", "Hyperbolic tangent");
  unary("asinh", "Inverse hyperbolic sine");
  unary("acosh", "Inverse hyperbolic cosine");
  unary("atanh", "Inverse hyperbolic tangent");
  unary("erf", "The error function");

  unary("sigmoid", "1 / (1 + exp(-x))");
  unary("softplus", "log(1 + exp(x))");
  unary("relu", "max(x, 0)");
  unary("relu6", "min(max(x, 0), 6)");
  unary("gelu", "x * (1 + erf(x / sqrt(2))) / 2");
  unary("hard_swish", "x * relu6(x + 3) / 6");
  table.add(lanewise<EluOptions>("elu", "alpha * expm1(x) below 0, else x", {{"x"}}));
  table.add(lanewise<LeakyReluOptions>("leaky_relu", "alpha * x below 0, else x", {{"x"}}));
  table.add(lanewise("prelu", "slope * x below 0, else x", {{"x"}, {"slope"}}));
  table.add<ClipOptions>("clip", "minimum(maximum(x, min), max)", {{"x"}}, numbers(), infer_clip);

  binary("add", "a + b", numbers());
  binary("sub", "a - b", numbers());
  binary("mul", "a * b", numbers());
  binary("div", "a / b");
  binary("minimum", "The smaller of a and b; NaN if either is", numbers());
  binary("maximum", "The larger of a and b; NaN if either is", numbers());
  binary("squared_difference", "(a - b) squared", numbers());
  binary("floor_div", "floor(a / b); an int32 divisor of 0 gives 0", numbers());
  binary("mod", "a - b * floor_div(a, b), with the sign of b; an int32 divisor of 0 gives 0",
         numbers());
  binary("pow", "a to the power b, with C's special cases");
  binary("atan2", "The angle of the point (b, a)");

  test("is_nan", "Whether x is NaN");
  test("is_inf", "Whether x is an infinity");
  test("is_finite", "Whether x is neither NaN nor an infinity");
  comparison("equal", "a == b", any_dtype());
  comparison("not_equal", "a != b", any_dtype());
  comparison("less", "a < b", numbers());
  comparison("less_equal", "a <= b", numbers());
  comparison("greater", "a > b", numbers());
  comparison("greater_equal", "a >= b", numbers());
  unary("logical_not", "not x", bools());
  binary("logical_and", "a and b", bools());
  binary("logical_or", "a or b", bools());
  binary("logical_xor", "a or b, but not both", bools());
  table.add(lanewise("where", "a where cond holds, else b",
                     {{.name = "cond", .dtype = DType::boolean}, {"a"}, {"b"}}, any_dtype()));
  table.add<CastOptions>("cast",
                         "To int32, truncates and saturates, and NaN gives 0; to bool, x != 0",
                         {{"x"}}, any_dtype(), infer_cast);

  for (Op op : table.all()) {
    op.is_elementwise = true;
    all.add(std::move(op));
  }
}

}  // namespace lockstep
