#include "fuzz/onnx/judge/referee.h"

#include <set>

#include "fuzz/ops/truth.h"

namespace lockstep::fuzz {
namespace {

using OpSet = std::set<std::string_view>;

/// An optimiser may regroup these, and move factors and terms across them. Any such order is within
/// a few roundings of the sum of the magnitudes of all terms. Ranges reach just that, once no
/// operand counts as exact.
const OpSet regrouped{"add", "sub", "mul", "div", "square", "squared_difference", "sum", "mean",
                      "cumsum", "matmul", "conv2d", "conv2d_transpose", "avg_pool", "batch_norm",
                      "leaky_relu", "prelu", "hard_swish",
                      // ONNX does not say which of equal maxima gives its place.
                      "max_pool_positions"};
constexpr double regrouping_ulps = 2;

/// ONNX states no accuracy for these, so the engine's declaration does.
const OpSet approximated{"sqrt", "rsqrt",   "reciprocal", "exp",     "expm1",      "log",
                         "sin",  "cos",     "tan",        "asin",    "acos",       "atan",
                         "sinh", "cosh",    "tanh",       "asinh",   "acosh",      "atanh",
                         "erf",  "sigmoid", "softplus",   "gelu",    "elu",        "pow",
                         "mod",  "prod",    "logsumexp",  "softmax", "log_softmax"};
/// A narrow float's own functions.
constexpr double narrow_function_ulps = 4;

/// The reference carries no ranges of integers through these, but does of floats.
const OpSet on_whole_numbers{"add", "sub", "mul", "neg", "abs", "sum"};

/// Their lowerings do integer arithmetic in floats, which is exact.
bool counts_in_floats(std::string_view node_op) {
  return node_op.ends_with("Integer") || node_op.starts_with("QLinear");
}

FloatFormat format_for(ElementType type, FloatFormat otherwise) {
  return type == ElementType::float16    ? FloatFormat::float16
         : type == ElementType::bfloat16 ? FloatFormat::bfloat16
                                         : otherwise;
}

Ranges each_element(const Operand& x, const auto& change) {
  std::vector<Allowed> ranges;
  ranges.reserve(x.values.size());
  for (std::int64_t i = 0; i < std::ssize(x.values); ++i) ranges.push_back(change(x[i]));
  return std::make_shared<Operand>(x.sizes, x.dtype, std::move(ranges));
}

double largest_magnitude(const Operand& x) {
  double largest = 0;
  for (const double value : x.values) largest = std::fmax(largest, std::abs(value));
  return largest;
}

class Carrier {
 public:
  Carrier(const Transcript& model, const Terms& terms, const ValueVisitor& visit)
      : model_(model),
        terms_(terms),
        visit_(visit),
        held_(graph_.value_count()),
        uses_left_(held_.size()) {
    for (const ModelValue& value : model.outputs) named_.emplace(value.value, &value);
    for (const Step& step : graph_.steps()) {
      for (const Id id : step.operands) {
        if (id != Graph::none) ++uses_left_[id];
      }
    }
  }

  Definedness run() {
    for (const Input& input : graph_.inputs()) {
      if (named_.contains(input.id)) settle(input.id, ranges_of(input));
    }
    for (const Step& step : graph_.steps()) settle(step.result, result_of(step));
    return definedness_;
  }

 private:
  /// "" for one of the model's inputs or weights.
  std::string_view node_op_of(Id value) const {
    const auto node = model_.nodes.find(graph_.name_of(value));
    const auto source =
        node == model_.nodes.end() ? model_.sources.end() : model_.sources.find(node->second);
    return source == model_.sources.end() ? std::string_view() : source->second.op;
  }

  Ranges ranges_of(const Input& input) const {
    const Operand exact(*input.values());
    if (input.id == model_.undecided)
      return each_element(exact, [](Allowed x) { return x.include(0), x; });
    if (!node_op_of(input.id).ends_with("Window")) return std::make_shared<Operand>(exact);
    // Its cosines are at most 1.
    return each_element(exact, [&](const Allowed& x) {
      return x.widened(0, function_ulps * epsilon + terms_.promises.atol + terms_.rtol);
    });
  }

  Ranges take(Id id) {
    if (id == Graph::none) return nullptr;
    if (!held_[id])
      held_[id] = ranges_of(*std::ranges::lower_bound(graph_.inputs(), id, {}, &Input::id));
    return --uses_left_[id] > 0 ? held_[id] : std::move(held_[id]);
  }

  Ranges result_of(const Step& step) {
    const std::string_view node_op = node_op_of(step.result);
    const ElementType type = model_.step_types[graph_.maker_of(step.result) - 1];
    const Arithmetic& declared = terms_.promises.arithmetic;
    const FloatFormat format = format_for(type, declared.results);
    const double ulps = epsilon_of(format) / epsilon;
    const bool is_exact = counts_in_floats(node_op);
    const bool is_regrouped = regrouped.contains(step.op) && !is_exact;
    const bool is_approximated = approximated.contains(step.op);

    std::vector<Ranges> operands = collect<Ranges>(step.operands, [&](Id id) { return take(id); });
    // An engine works out the weights of a Resize from coordinates, which are floats themselves.
    const double blur =
        node_op == "Resize" || node_op == "Upsample" ? blur_of(step, operands, ulps) : 0;
    for (Ranges& x : operands) {
      if (is_regrouped && x && x->dtype == DType::float32)
        x = each_element(*x,
                         [&](const Allowed& each) { return each.widened(regrouping_ulps * ulps); });
    }

    const OpEntry& entry = builtin_entries().at(step.op);
    const Promises strict;
    Obligation obligation(strict, step.op);
    if (entry.summands == Summands::products && !is_exact) obligation.arithmetic = declared;
    obligation.arithmetic.accumulator = format_for(type, obligation.arithmetic.accumulator);
    if (step.op != "conv2d") obligation.arithmetic.transform_error = 0;
    const Operands given(std::move(operands));
    const DType dtype = graph_.spec_of(step.result).dtype;
    // Beside a NaN, an engine may find no place at all.
    const bool is_unordered =
        step.op.starts_with("arg") && std::ranges::any_of(given[0].ranges, &Allowed::nan);
    const bool in_floats =
        dtype == DType::int32 && on_whole_numbers.contains(step.op) && !given.are_exact();
    const Evaluation exact(entry, step.options, in_floats ? given.as_floats() : given);
    const Evaluation evaluation = exact.under(obligation.arithmetic);
    const Expected& expected = evaluation.expected();
    const Allowance allowance(obligation, evaluation);

    std::vector<Allowed> ranges;
    ranges.reserve(expected.sizes.product());
    for_each_index(expected.sizes, [&](const Index& at) {
      Allowed x = expected.at(at);
      if (!allowance.is_strict()) x = allowance.at(at, x).value_or(Allowed::anything(x.value));
      if (is_unordered) x = Allowed::anything(x.value);
      if (dtype != DType::float32) return ranges.push_back(as_integer(x, dtype));
      if (is_approximated) x = as_function(x, format);
      if (blur > 0) x = x.widened(0, blur);
      x = x.stored_as(is_exact ? FloatFormat::float32 : format);
      // ONNX says little of NaN, of overflow, or of the maximum of nothing.
      const bool is_open =
          x.nan || (!x.is_finite() && (is_regrouped || is_approximated || step.op == "max_pool"));
      ranges.push_back(is_open ? Allowed::anything(x.value) : x);
    });
    return std::make_shared<Operand>(expected.sizes, dtype, std::move(ranges));
  }

  /// For each tap's product.
  static double blur_of(const Step& step, const std::vector<Ranges>& operands, double ulps) {
    if (step.op != "mul") return 0;
    const auto longest = static_cast<double>(std::ranges::max(operands[0]->sizes.followed_by({1})));
    return 4 * epsilon * (longest + ulps) * largest_magnitude(*operands[0]);
  }

  Allowed as_function(const Allowed& x, FloatFormat format) const {
    const double narrow =
        format == FloatFormat::float32 ? 0 : narrow_function_ulps * epsilon_of(format);
    const double size = x.has_range() ? std::max(std::abs(x.low), std::abs(x.high)) : 0;
    return x.widened(0, terms_.promises.atol + narrow + (terms_.rtol + narrow) * size);
  }

  static Allowed as_integer(Allowed x, DType dtype) {
    const bool is_bool = dtype == DType::boolean;
    x.nan = x.plus_infinity = x.minus_infinity = false;
    x.low = std::max<double>(std::ceil(x.low), is_bool ? 0 : INT32_MIN);
    x.high = std::min<double>(std::floor(x.high), is_bool ? 1 : INT32_MAX);
    return x;
  }

  void settle(Id id, Ranges ranges) {
    if (std::ranges::count(model_.guards, id) > 0 && (*ranges)[0].accepts(0))
      definedness_ = std::max(
          definedness_, ranges->values[0] == 0 ? Definedness::undefined : Definedness::doubtful);
    for (auto [at, end] = named_.equal_range(id); at != end; ++at) {
      const ModelValue& value = *at->second;
      if (const FloatFormat format = format_for(value.type, FloatFormat::float32);
          format != FloatFormat::float32)
        ranges = each_element(*ranges, [&](const Allowed& x) { return x.stored_as(format); });
      if (const Listed had = visit_(value, ranges)) {
        ranges = each_element(
            Operand(*had), [](const Allowed& x) { return x.nan ? Allowed::anything(x.value) : x; });
      }
    }
    if (uses_left_[id] > 0) held_[id] = std::move(ranges);
  }

  const Transcript& model_;
  const Graph& graph_ = model_.graph;
  const Terms& terms_;
  const ValueVisitor& visit_;
  std::multimap<Id, const ModelValue*> named_;
  std::vector<Ranges> held_;
  std::vector<int> uses_left_;
  Definedness definedness_ = Definedness::defined;
};

}  // namespace

Definedness carry_ranges(const Transcript& model, const Terms& terms, const ValueVisitor& visit) {
  return Carrier(model, terms, visit).run();
}

Assessment assess_within(const Ranges& allowed, const HostTensor& result) {
  const Promises strict;
  return assess(copy_of(Operands({allowed})), {{&result, Obligation(strict, "")}}).front();
}

ByName<Listed> true_values(const Transcript& model) {
  std::map<Id, Listed> by_id;
  for (const ModelValue& value : model.outputs) by_id[value.value];
  for (const Input& input : model.graph.inputs()) {
    if (by_id.contains(input.id)) by_id[input.id] = input.values();
  }
  run_in_float64(model.graph, builtin_entries(), [&](Id id, const Operand& truth) {
    if (by_id.contains(id)) by_id[id] = std::make_shared<HostTensor>(as_tensor(truth));
  });
  ByName<Listed> values;
  for (const ModelValue& value : model.outputs) values[value.name] = by_id[value.value];
  return values;
}

}  // namespace lockstep::fuzz
