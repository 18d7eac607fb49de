#include "fuzz/reference/rewriting.h"

namespace lockstep::fuzz {
namespace {

using OpSet = std::set<std::string_view>;

const OpSet primitive_ops{"add",    "sub",    "mul",    "sum",
                          "cumsum", "matmul", "conv2d", "conv2d_transpose"};
/// Engines have several formulas for each of these. Among equal maxima, any may give its position.
const OpSet composite_ops{
    "div",   "square",     "squared_difference", "mean", "avg_pool", "batch_norm", "leaky_relu",
    "prelu", "hard_swish", "max_pool_positions"};
/// A kernel may multiply an exponent by log2(e), and may rank values that tie in any order.
const OpSet kernel_composite_ops{"exp", "softmax", "logsumexp", "top_k_positions"};
/// Any grouping is within a few roundings of the sum of the magnitudes of all terms. Ranges reach
/// just that, once no operand counts as exact.
constexpr double regrouping_ulps = 2;

/// The engine's declaration gives the accuracy of these.
const OpSet approximated_ops{"sqrt", "rsqrt",   "reciprocal", "exp",     "expm1",      "log",
                             "sin",  "cos",     "tan",        "asin",    "acos",       "atan",
                             "sinh", "cosh",    "tanh",       "asinh",   "acosh",      "atanh",
                             "erf",  "sigmoid", "softplus",   "gelu",    "elu",        "pow",
                             "mod",  "prod",    "logsumexp",  "softmax", "log_softmax"};
/// No formula for one of those cancels, so small results keep their digits.
const OpSet relative_ops{"sqrt", "rsqrt", "reciprocal", "exp", "softmax"};
/// The error of a function that is computed in a 16-bit type.
constexpr double narrow_function_ulps = 4;
/// The absolute error of a `float32` formula that cancels near 1, such as exp(x) - 1 or a tanh that
/// is made from exp. GLSL and CUDA grant their fast sine and logarithm about half as much.
constexpr double cancelling_formula_error = 8 * epsilon;

/// No operand is really changed, so the lowest float, which is the usual mask, stays finite.
Allowed without_overflow(const Allowed& x, double ulps) {
  Allowed wide = x.widened(ulps);
  wide.plus_infinity = x.plus_infinity;
  wide.minus_infinity = x.minus_infinity;
  return wide;
}

const Graph::Source& source_of(const Graph::Step& step) { return step.source.value(); }

/// The lowerings of these nodes do integer arithmetic in floats, which is exact.
bool counts_in_floats(const Graph::Step& step) {
  return source_of(step).op.ends_with("Integer") || source_of(step).op.starts_with("QLinear");
}

bool adds_zero_point(const Graph::Source& source) {
  return source.op.ends_with("QuantizeLinear") || source.op.find(".QLinear") != std::string::npos ||
         source.op.ends_with(".QGemm") || source.op.ends_with(".DynamicQuantizeMatMul");
}

ErrorModel model_in_kernel(const Graph::Step& step, const Promises& promises, bool is_seen) {
  ErrorModel model(promises, step.op);
  Arithmetic& arithmetic = model.arithmetic;
  const ElementType type = source_of(step).type;
  if (kind_of(type) != NumberKind::floating) arithmetic = {};
  if (kind_of(type) == NumberKind::floating) arithmetic.results = type;
  if (builtin_entries().at(step.op).summands != Summands::products)
    arithmetic.operands = FloatFormat::float32;
  if (step.op != "conv2d") arithmetic.transform_error = 0;
  const bool cancels = approximated_ops.contains(step.op) && !relative_ops.contains(step.op);
  model.atol = is_seen ? promises.atol : cancels ? cancelling_formula_error : 0;
  model.keeps_range = !is_seen && promises.special_values;
  model.rounds_at_any_scale = !is_seen;
  // A reference's NaN, as for a row that is wholly masked, is seldom a demand.
  model.is_open_at_nan = true;
  // An 8-bit float that overflows becomes NaN, an infinity or the largest value.
  model.is_open_at_infinity = is_seen && size_of(type) == 1;
  return model;
}

}  // namespace

bool Rewriting::may_regroup(const Graph::Step& step) const {
  if (kernel && kernel_composite_ops.contains(step.op)) return true;
  if (kernel && kind_of(source_of(step).type) != NumberKind::floating) return false;
  // A zero point is added to a whole number.
  if (step.op == "add" && adds_zero_point(source_of(step))) return false;
  return dtype_for(source_of(step).type) != DType::boolean && !counts_in_floats(step) &&
         (is_primitive(step) || composite_ops.contains(step.op));
}

bool Rewriting::is_primitive(const Graph::Step& step) { return primitive_ops.contains(step.op); }

bool Rewriting::needs_floats(const Graph::Step& step) {
  static const OpSet ops{"add", "sub", "mul", "neg", "abs", "sum"};
  return dtype_for(source_of(step).type) == DType::int32 && ops.contains(step.op);
}

ErrorModel Rewriting::model_of(const Graph::Step& step, const Shape& first_operand,
                               const Promises& promises, bool is_seen) const {
  if (kernel) return model_in_kernel(step, promises, is_seen);
  const Graph::Source& source = source_of(step);
  ErrorModel model(promises, step.op);
  const Arithmetic declared = std::exchange(model.arithmetic, {});
  model.atol = 0;
  if (counts_in_floats(step)) return model;

  Arithmetic& arithmetic = model.arithmetic;
  if (builtin_entries().at(step.op).summands == Summands::products) arithmetic = declared;
  if (step.op != "conv2d") arithmetic.transform_error = 0;
  arithmetic.results = declared.results;
  arithmetic.rounding = declared.rounding;
  if (source.type == ElementType::float16 || source.type == ElementType::bfloat16) {
    arithmetic.results = source.type;
    arithmetic.accumulator = declares_accumulator ? declared.accumulator : arithmetic.results;
  }

  const double unit = epsilon_of(arithmetic.results);
  const double narrow =
      arithmetic.results == FloatFormat::float32 ? 0 : narrow_function_ulps * unit;
  if (approximated_ops.contains(step.op)) {
    model.atol = promises.atol + (relative_ops.contains(step.op) ? 0 : narrow);
    model.rtol = rtol + narrow;
    model.formula_error = narrow;
  }
  // A window is a constant to us, but an engine computes it from cosines of at most 1.
  if (source.op.ends_with("Window")) model.atol = function_ulps * epsilon + promises.atol + rtol;
  // An engine works out the weights of a Resize from coordinates, which are floats themselves.
  if (step.op == "mul" && (source.op == "Resize" || source.op == "Upsample") &&
      first_operand.rank() > 0)
    model.operand_tolerance =
        4 * (epsilon * static_cast<double>(std::ranges::max(first_operand)) + unit);
  // ONNX says little of NaN, of overflow, or of the maximum of nothing.
  model.is_open_at_nan = true;
  // A mask of minus infinity has only one right sum.
  model.is_open_at_infinity = (may_regroup(step) && step.op != "add" && step.op != "sub") ||
                              approximated_ops.contains(step.op) || step.op == "max_pool";
  return model;
}

double Rewriting::regrouping_error(const Graph::Step& step, const OperandSpecs& operands,
                                   std::size_t operand, FloatFormat results) const {
  if (!kernel) return epsilon_of(results);
  if (builtin_entries().at(step.op).summands != Summands::products) return epsilon;
  // Either factor moves each term alike, and the smaller one costs less to give ranges.
  if (operand != (operands[0]->shape.elements() <= operands[1]->shape.elements() ? 0 : 1)) return 0;
  const auto rescaled = kernel->rescaled.find(step.name);
  return std::max(rescaled == kernel->rescaled.end() ? 0 : epsilon_of(rescaled->second) / 2,
                  2 * epsilon);
}

std::shared_ptr<const Operand> Rewriting::before_rounding(const Operand& shown, ElementType type) {
  const double ulps = std::max(epsilon_of(type) / epsilon / 2, 1.0);
  const double subnormal_step = smallest_normal(type) * epsilon_of(type);
  // A `float16` zero may have been a normal `float32`.
  const auto may_be_subnormal = [&](double x) {
    return std::abs(x) < smallest_normal(type) && (x != 0 || type == ElementType::float16);
  };
  return std::make_shared<Operand>(
      shown.sizes, shown.dtype, collect<Allowed>(shown.values, [&](double x) {
        Allowed before = Allowed(x).widened(ulps, may_be_subnormal(x) ? subnormal_step : 0);
        if (std::isinf(x) && type == ElementType::float16) {
          for (const ElementType end : {type, ElementType::float32})
            before.include(std::copysign(largest_finite(end), x));
        }
        return before;
      }));
}

std::shared_ptr<const Operand> Rewriting::widened(std::shared_ptr<const Operand> operand,
                                                  const Graph::Step& step,
                                                  double regrouping_error) {
  const bool is_regrouped = regrouping_error > 0;
  if (!operand || operand->dtype != DType::float32) return operand;
  // ONNX defines these two as x times a factor, which is NaN for minus infinity.
  const bool is_gated = step.op == "gelu" || step.op == "hard_swish";
  const auto is_open = [&](double x) {
    return std::isnan(x) ? !step.op.starts_with("is_") : is_gated && x == -infinity;
  };
  const bool may_overflow =
      is_gated && std::ranges::any_of(operand->ranges, &Allowed::minus_infinity);
  if (!is_regrouped && !may_overflow && std::ranges::none_of(operand->values, is_open))
    return operand;
  const double ulps = regrouping_ulps * regrouping_error / epsilon;
  std::vector<Allowed> ranges;
  ranges.reserve(operand->values.size());
  for (std::int64_t i = 0; i < std::ssize(operand->values); ++i) {
    const Allowed x = (*operand)[i];
    ranges.push_back(is_open(x.value) || (is_gated && x.minus_infinity) ? Allowed::anything(x.value)
                     : is_regrouped                                     ? without_overflow(x, ulps)
                                                                        : x);
  }
  return std::make_shared<Operand>(operand->sizes, operand->dtype, std::move(ranges));
}

}  // namespace lockstep::fuzz
