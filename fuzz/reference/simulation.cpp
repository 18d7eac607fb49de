#include "fuzz/reference/simulation.h"

#include <cfloat>

#include "common/base/collect.h"
#include "common/ops/axes.h"
#include "common/ops/fused.h"
#include "common/tensor/rounding.h"
#include "fuzz/reference/families/families.h"
#include "fuzz/reference/local_noise.h"
#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {
namespace {

using Node = NoisyGraph::Node;
using Nodes = std::vector<Node>;

/// Whether its result is constant between its jumps.
bool is_staircase(const Op& op, DType result) {
  static const std::set<std::string_view> ops{"ceil", "floor", "round", "sign", "floor_div"};
  return ops.contains(op.name) || (result != DType::float32 && !op.name.starts_with("is_"));
}

bool is_sawtooth(const Op& op) {
  return op.name == "mod" || op.name == "atan2" || op.name == "max_pool_backprop";
}

/// Adds one step to a simulation. An op with a sum inside it is written out, so that the error of
/// that sum moves all the elements that share it.
class StepSimulation {
 public:
  StepSimulation(NoisyGraph& noisy, const ErrorModel& model, bool may_jump)
      : noisy_(noisy), model_(model), may_jump_(may_jump) {}

  /// But for the rounding of its result.
  Node result_of(const Step& step, Nodes operands) {
    const OpEntry& entry = builtin_entries().at(step.op);
    const bool has_sums =
        entry.summands != Summands::none && noisy_.plain(operands[0]).dtype() == DType::float32;
    if (!has_sums) return apply(*step.row, operands, step.options, model_);
    if (model_.promises->glsl_bounds && entry.glsl) throw Unsupported("GLSL's sums have no model");
    switch (entry.summands) {
      case Summands::exponentials: return with_tolerance(exponentials(step, operands[0]));
      case Summands::moments: return with_tolerance(layer_norm(step, operands));
      default: return with_tolerance(fused_sum(step, operands));
    }
  }

 private:
  bool holds_nan(Node x) const {
    return x != Graph::none && noisy_.plain(x).dtype() == DType::float32 &&
           std::ranges::any_of(noisy_.plain(x).to_vector(), [](float y) { return std::isnan(y); });
  }

  Node apply(const Op& op, const Nodes& operands, const std::any& options,
             const ErrorModel& model) {
    const Node result = noisy_.call(op, operands, options);
    const DType dtype = noisy_.plain(result).dtype();
    if (noisy_.is_noisy(result) && (is_staircase(op, dtype) || is_sawtooth(op))) {
      if (!may_jump_ || !is_staircase(op, dtype))
        throw Unsupported("near a jump, two far results are right");
      noisy_.mark_as_jump(result);
    }
    if (dtype != DType::float32 && model.is_open_at_nan &&
        std::ranges::any_of(operands, [&](Node x) { return holds_nan(x); }))
      throw Unsupported("what a NaN decides is left open");
    const OpEntry& entry = builtin_entries().at(op.name);
    if (dtype != DType::float32 || (entry.bound == exact && model.atol == 0 && !entry.glsl))
      return result;
    const auto given = collect<Tensor>(
        operands, [&](Node x) { return x == Graph::none ? Tensor() : noisy_.plain(x); });
    if (entry.summands != Summands::none) {
      Noise noise = noise_of_sums(noisy_.engine(), {op, given, options}, noisy_.plain(result),
                                  model.arithmetic);
      // Equal sums mostly err alike, but the one in a partial tile is added in another order.
      Noise by_place{.random = collect<float>(noise.random, [](float size) { return size / 4; }),
                     .is_independent = true};
      return noisy_.with(noisy_.with(result, std::move(noise)), std::move(by_place));
    }
    Operands in(collect<std::shared_ptr<const Operand>>(given, [](const Tensor& x) {
      return x.has_value() ? std::make_shared<Operand>(x.read()) : nullptr;
    }));
    in.summing.accumulator = model.arithmetic.accumulator;
    return noisy_.with(result, noise_within_bound({entry, options, std::move(in)}, model));
  }

  /// A part of the op, with only the errors of `float32` and of the accumulator.
  Node part(std::string_view name, const Nodes& operands, const Dict& attributes = {}) {
    static const Promises plain;
    ErrorModel model(plain, "");
    model.arithmetic = model_.arithmetic;
    model.arithmetic.results = FloatFormat::float32;
    const Op& op = builtin_ops().at(name);
    return apply(op, operands, op.parse(attributes), model);
  }

  Node with_tolerance(Node x) {
    if (model_.atol == 0 && model_.rtol == 0) return x;
    return noisy_.with(x, noise_within_bound(copy_of(noisy_.plain(x).read()), model_));
  }

  Node fused_sum(const Step& step, Nodes operands) {
    Dict attributes = step.attributes;
    const Value* given = attributes.find("activation");
    const std::string activation = given == nullptr ? "linear" : given->as_string();
    const Value* alpha = step.attributes.find("alpha");
    Node slope = std::ssize(operands) > slope_operand ? operands[slope_operand] : Graph::none;
    operands.resize(std::min<std::size_t>(operands.size(), slope_operand));
    attributes.erase("activation");
    attributes.erase("alpha");
    const Node sums = with_tolerance(part(step.op, operands, attributes));
    if (activation == "linear") return sums;
    if (activation != "prelu") {
      const bool has_alpha =
          alpha != nullptr && !alpha->is_null() && !builtin_ops().at(activation).attributes.empty();
      return part(activation, {sums}, has_alpha ? Dict{{"alpha", *alpha}} : Dict());
    }
    const Value* layout = attributes.find("layout");
    if (layout != nullptr && *layout == Value("nchw") && noisy_.plain(slope).shape().rank() == 1)
      slope = part("reshape", {slope}, {{"shape", List{-1, 1, 1}}});
    return part("prelu", {sums, slope});
  }

  Node exponentials(const Step& step, Node x) {
    const bool reduces = step.op == "logsumexp";
    Dict along = reduces ? step.attributes
                         : Dict{{"axes", List{std::any_cast<SoftmaxOptions>(step.options).axis}}};
    const Dict as_stated = along;
    along.set("keep_dims", true);
    const Node shifted = part("sub", {x, part("max", {x}, along)});
    const Node terms = part("exp", {shifted});
    if (reduces)
      return part("add",
                  {part("log", {part("sum", {terms}, as_stated)}), part("max", {x}, as_stated)});
    const Node total = part("sum", {terms}, along);
    return step.op == "softmax" ? part("div", {terms, total})
                                : part("sub", {shifted, part("log", {total})});
  }

  Node layer_norm(const Step& step, Nodes operands) {
    const auto options = std::any_cast<LayerNormOptions>(step.options);
    const Node x = operands[0];
    const int rank = noisy_.plain(x).shape().rank();
    List axes;
    for (int axis = resolve_axis(options.axis, rank); axis < rank; ++axis) axes.emplace_back(axis);
    const Dict along{{"axes", axes}, {"keep_dims", true}};
    const Node mean = part("mean", {x}, along);
    const Node variance = part("mean", {part("squared_difference", {x, mean})}, along);
    operands.insert(operands.begin() + 1, {mean, variance});
    return part("batch_norm", operands, {{"epsilon", options.epsilon}});
  }

  NoisyGraph& noisy_;
  const ErrorModel& model_;
  bool may_jump_;
};

/// A value of the region, and the narrowest format that it has been rounded to.
struct Held {
  Node node = Graph::none;
  FloatFormat format = FloatFormat::float32;
};

Held rounded_to(const Noise& rounding, NoisyGraph& noisy, const Held& x) {
  const FloatFormat format = rounding.format;
  if (x.node == Graph::none || format == FloatFormat::float32 || x.format == format ||
      noisy.plain(x.node).dtype() != DType::float32)
    return x;
  const auto fits = [round = Rounder(format)](float value) { return round(value) == value; };
  const bool is_exact =
      !noisy.is_noisy(x.node) && std::ranges::all_of(noisy.plain(x.node).to_vector(), fits);
  return {is_exact ? x.node : noisy.with(x.node, rounding), format};
}

/// An optimiser that folds an operand into another one rounds it anew.
Node regrouped(NoisyGraph& noisy, Node x, double error) {
  if (error == 0 || x == Graph::none || noisy.plain(x).dtype() != DType::float32) return x;
  return noisy.with(x, {collect<float>(noisy.plain(x).to_vector(), [&](float value) {
                      return std::isfinite(value) ? static_cast<float>(error) * std::abs(value) : 0;
                    })});
}

bool holds_numbers(FloatFormat format, const Dict& attributes) {
  return std::ranges::all_of(attributes, [round = Rounder(format)](const Dict::Entry& entry) {
    const float number = entry.second.is<double>() ? to_float(entry.second.as_number()) : 0;
    return round(number) == number;
  });
}

double flushed_below(const Arithmetic& arithmetic) {
  return arithmetic.rounding == RoundingRule::nearest ? FLT_MIN
                                                      : smallest_normal(arithmetic.results);
}

Held operand_from(const Operand& x, const Arithmetic& arithmetic, NoisyGraph& noisy) {
  const Node plain = noisy.constant(as_tensor(x));
  if (x.dtype != DType::float32 && !x.ranges.empty()) throw Unsupported("an operand is in doubt");
  if (x.dtype != DType::float32) return {plain};
  return {noisy.with(plain, noise_within_ranges(x, flushed_below(arithmetic)))};
}

}  // namespace

Simulation::Simulation(std::shared_ptr<Engine> engine, const Graph& graph, const Region& region,
                       Propagation& ranges, std::optional<FloatFormat> accumulator,
                       const std::map<Id, Noise>& doubts)
    : noisy(std::move(engine)) {
  std::unordered_map<Id, Held> values{{Graph::none, {}}};
  for (const std::int64_t number : region) {
    const Step& step = graph.steps()[number - 1];
    ErrorModel model = ranges.model_of(step);
    Arithmetic& arithmetic = model.arithmetic;
    arithmetic.accumulator = accumulator.value_or(arithmetic.accumulator);
    format = arithmetic.results;
    smallest = flushed_below(arithmetic);
    tolerance = {model.rtol - model.formula_error, std::min(model.atol, model.promises->atol)};
    // A step that only moves values has nothing to round but its own, such as a `clip`'s bounds.
    bool is_rounded =
        builtin_entries().at(step.op).bound == exact && holds_numbers(format, step.attributes);
    Nodes operands;
    for (const Id id : step.operands) {
      if (!values.contains(id)) {
        Held& fresh = values[id] = operand_from(*ranges.ranges_of(id), arithmetic, noisy);
        if (doubts.contains(id)) fresh.node = noisy.with(fresh.node, doubts.at(id));
      }
      const Held x = rounded_to({.format = arithmetic.operands}, noisy, values[id]);
      is_rounded &= x.format == format;
      operands.push_back(regrouped(noisy, x.node, ranges.regrouping_error(step, operands.size())));
    }
    rules_out_overflow |= model.keeps_range;
    const Node unrounded =
        StepSimulation(noisy, model, ranges.is_of_fused_kernel()).result_of(step, operands);
    values[step.result] = rounded_to(
        {.format = format, .mode = arithmetic.rounding, .keeps_range = model.keeps_range}, noisy,
        {unrounded, is_rounded ? format : FloatFormat::float32});
    result = values[step.result].node;
  }
}

Operand true_result_of(const Graph& graph, const Region& region, Propagation& ranges) {
  // Ranges that have been carried to the last step have brought the true values along.
  const Step& last = graph.steps()[region.back() - 1];
  const bool is_carried =
      std::ranges::all_of(last.operands, [&](Id id) { return ranges.holds(id); });
  std::unordered_map<Id, std::shared_ptr<const Operand>> values;
  for (const std::int64_t number : std::span(region).last(is_carried ? 1 : region.size())) {
    const Step& step = graph.steps()[number - 1];
    const Operands operands(collect<std::shared_ptr<const Operand>>(step.operands, [&](Id id) {
      return values.contains(id) ? values[id] : values[id] = without_ranges(ranges.ranges_of(id));
    }));
    values[step.result] = std::make_shared<Operand>(
        true_result(builtin_entries().at(step.op), operands, step.options));
  }
  return *values[last.result];
}

}  // namespace lockstep::fuzz
