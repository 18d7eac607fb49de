#include "fuzz/reference/propagation.h"

#include <cfloat>

#include "common/tensor/read_only.h"
#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {
namespace {

Allowed as_whole_number(Allowed x, DType dtype) {
  const bool is_bool = dtype == DType::boolean;
  x.nan = x.plus_infinity = x.minus_infinity = false;
  x.low = std::max<double>(std::ceil(x.low), is_bool ? 0 : INT32_MIN);
  x.high = std::min<double>(std::floor(x.high), is_bool ? 1 : INT32_MAX);
  return x;
}

Allowed once_stored(const Allowed& x, const ErrorModel& model) {
  const FloatFormat format = model.arithmetic.results;
  if (format == FloatFormat::float32) return x;
  const bool is_beyond = model.keeps_range && std::max(-x.low, x.high) > largest_finite(format);
  if (is_beyond) return x.widened(epsilon_of(format) / epsilon);
  Allowed stored = x.stored_as(format, model.arithmetic.rounding);
  if (model.rounds_at_any_scale && x.low < x.high) {
    const double unit =
        epsilon_of(format) / (model.arithmetic.rounding == RoundingRule::any ? 1 : 2);
    stored.include(x.low - unit * std::abs(x.low));
    stored.include(x.high + unit * std::abs(x.high));
  }
  return stored;
}

/// Whether an engine must hold each element of an input just as it is given. Ranges would then say
/// no more than the values do, and take ten times their memory.
bool is_held_exactly(const Evaluation& copy, const ErrorModel& model) {
  const auto is_ordinary = [](double x) {
    return x == 0 || (std::abs(x) >= FLT_MIN && std::abs(x) <= FLT_MAX);
  };
  return model.arithmetic.operands == FloatFormat::float32 &&
         model.arithmetic.results == FloatFormat::float32 && ErrorBound(model, copy).is_strict() &&
         std::ranges::all_of(copy.operands[0].values, is_ordinary);
}

/// Whether it is a product of an operand that could mostly be anything.
bool is_lost(const Evaluation& step) {
  const auto is_unknown = [&](std::size_t i) {
    const std::vector<Allowed>& ranges = step.operands[i].ranges;
    const auto unknown =
        std::ranges::count_if(ranges, [](const Allowed& x) { return x.nan && x.weak; });
    return 2 * unknown > std::ssize(ranges);
  };
  return step.entry.summands == Summands::products && (is_unknown(0) || is_unknown(1));
}

/// To carry such ranges term by term would take a hundred times as long, and tell no more.
std::shared_ptr<const Operand> anything_for(const Evaluation& step) {
  std::vector<std::shared_ptr<const Operand>> plain(step.operands.size());
  for (std::size_t i = 0; i < plain.size(); ++i) {
    if (const Operand* x = step.operands.optional(i))
      plain[i] = without_ranges({std::shared_ptr<void>(), x});
  }
  const Operand truth = true_result(step.entry, Operands(std::move(plain)), step.options);
  return std::make_shared<Operand>(truth.sizes, truth.dtype,
                                   collect<Allowed>(truth.values, Allowed::anything));
}

std::shared_ptr<const Operand> moved(const Evaluation& step) {
  const Expected& expected = step.expected();
  std::vector<Allowed> ranges;
  ranges.reserve(expected.sizes.product());
  for_each_index(expected.sizes, [&](const Index& at) { ranges.push_back(expected.at(at)); });
  return std::make_shared<Operand>(expected.sizes, expected.dtype, std::move(ranges));
}

}  // namespace

Propagation::Propagation(const Graph& graph, const std::vector<Listed>& seen,
                         const Promises& promises, const std::optional<Rewriting>& rewriting,
                         const OpEntries& entries)
    : graph_(graph),
      seen_(seen),
      promises_(promises),
      rewriting_(rewriting),
      entries_(entries),
      last_use_(graph.value_count(), Graph::none) {
  for (const Step& step : graph.steps()) {
    if (!step.computes()) continue;
    for (const Id operand : step.operands) {
      if (operand != Graph::none) last_use_[operand] = step.result;
    }
    if (!rewriting || !sees(step.result)) continue;
    Region group = region_of(step);
    std::erase_if(group,
                  [&](auto number) { return !rewriting_->may_regroup(graph.steps()[number - 1]); });
    for (const std::int64_t number : group) {
      std::int64_t& size = group_sizes_[graph.steps()[number - 1].result];
      size = std::max<std::int64_t>(size, std::ssize(group));
    }
  }
}

bool Propagation::sees_all_of(const Step& step) const {
  return sees(step.result) && std::ranges::all_of(step.operands, [&](Id id) { return sees(id); });
}

Region Propagation::region_of(const Step& last) const {
  std::set<std::int64_t> numbers{graph_.maker_of(last.result)};
  for (auto number = numbers.end(); number != numbers.begin();) {
    for (const Id operand : graph_.steps()[*--number - 1].operands) {
      if (!sees(operand) && graph_.maker_of(operand) > 0) numbers.insert(graph_.maker_of(operand));
    }
  }
  return {numbers.begin(), numbers.end()};
}

bool Propagation::is_regrouped(const Step& step) const {
  if (!rewriting_ || !rewriting_->may_regroup(step)) return false;
  const auto size = group_sizes_.find(step.result);
  return !Rewriting::is_primitive(step) || size == group_sizes_.end() || size->second > 1;
}

double Propagation::regrouping_error(const Step& step, std::size_t operand) const {
  if (!rewriting_ || !is_regrouped(step)) return 0;
  return rewriting_->regrouping_error(step, graph_.specs_of(step.operands), operand,
                                      model_of(step).arithmetic.results);
}

ErrorModel Propagation::model_of(const Step& step) const {
  ErrorModel model = rewriting_ ? rewriting_->model_of(step, graph_.spec_of(step.operands[0]).shape,
                                                       promises_, sees(step.result))
                                : ErrorModel(promises_, step.op);
  model.excused =
      std::ranges::any_of(step.operands, [&](Id id) { return unpromised.contains(id); }) ||
      has_special_attribute(promises_, step.attributes);
  return model;
}

Allowed Propagation::once_read(Allowed x) const {
  // A denormal may count as zero, and no step is held to the sign of a zero.
  const double tiny = smallest_normal(promises_.arithmetic.results);
  if (x.low >= 0 && x.low < tiny) x.low = -0.0;
  if (x.high <= 0 && x.high > -tiny) x.high = 0.0;
  return x;
}

std::shared_ptr<const Operand> Propagation::ranges_of(Id value) {
  if (value == Graph::none) return nullptr;
  if (sees(value)) {
    auto seen = std::make_shared<Operand>(view_of(seen_[value], seen_[value]->spec()));
    const int maker = rewriting_ && !unrounded.contains(value) ? graph_.maker_of(value) : 0;
    const ElementType type =
        maker == 0 ? ElementType::float32 : graph_.steps()[maker - 1].source.value().type;
    return type == type_for(seen->dtype) || seen->dtype != DType::float32
               ? seen
               : Rewriting::before_rounding(*seen, type);
  }
  std::shared_ptr<const Operand>& ranges = unseen_[value];
  if (ranges) return ranges;
  const Input& input = *std::ranges::lower_bound(graph_.inputs(), value, {}, &Input::id);
  if (rewriting_ && input.name == undecided_name) {
    Allowed either = 1;
    either.include(0);
    return ranges = std::make_shared<Operand>(Index(), DType::boolean, std::vector{either});
  }
  // An engine that rewrites a model has no such constant, as it belongs to our lowering.
  if (rewriting_) return ranges = std::make_shared<Operand>(*input.values());
  const Evaluation copy = copy_of(*input.values());
  const ErrorModel model(promises_, "");
  return ranges = is_held_exactly(copy, model) ? std::make_shared<Operand>(copy.operands[0])
                                               : allowed_by(copy, model, value);
}

Evaluation Propagation::evaluation_of(const Step& step) {
  auto operands =
      collect<std::shared_ptr<const Operand>>(step.operands, [&](Id id) { return ranges_of(id); });
  const double tiny = smallest_normal(promises_.arithmetic.results);
  const auto is_denormal = [=](double x) { return x != 0 && std::abs(x) < tiny; };
  // A step of its own is compared twice instead, with its denormals kept and with them zeroed.
  for (std::size_t i = 0; i < operands.size() && !sees_all_of(step); ++i) {
    const Operand* x = operands[i].get();
    if (x == nullptr || !sees(step.operands[i]) || std::ranges::none_of(x->values, is_denormal))
      continue;
    operands[i] =
        std::make_shared<Operand>(x->sizes, x->dtype, collect<Allowed>(x->values, [&](double each) {
                                    return is_denormal(each) ? once_read(each) : each;
                                  }));
  }
  if (!rewriting_) return {entries_.at(step.op), step.options, Operands(std::move(operands))};

  for (std::size_t i = 0; i < operands.size(); ++i)
    operands[i] = Rewriting::widened(std::move(operands[i]), step, regrouping_error(step, i));
  const Operands given(std::move(operands));
  const bool in_floats = Rewriting::needs_floats(step) && !given.are_exact();
  return {entries_.at(step.op), step.options, in_floats ? given.as_floats() : given, in_floats};
}

std::shared_ptr<const Operand> Propagation::allowed_by(const Evaluation& exact,
                                                       const ErrorModel& model, Id value) {
  const Evaluation step = exact.under(model.arithmetic);
  const Expected& expected = step.expected();
  const ErrorBound bound(model, step);
  std::vector<Allowed> ranges;
  ranges.reserve(expected.sizes.product());
  for_each_index(expected.sizes, [&](const Index& at) {
    const Allowed strict = expected.at(at);
    const std::optional<Allowed> promised = bound.is_strict() ? strict : bound.at(at, strict);
    if (!promised) unpromised.insert(value);
    const Allowed x = promised ? *promised : Allowed::anything(strict.value);
    // A half's range takes in the float's, which a fused kernel keeps.
    ranges.push_back(expected.dtype == DType::float32 ? once_read(once_stored(x, model))
                                                      : as_whole_number(x, expected.dtype));
  });
  return std::make_shared<Operand>(expected.sizes, expected.dtype, std::move(ranges));
}

void Propagation::carry(const Step& step) {
  if (is_of_fused_kernel() && step.op == "reshape" &&
      step.source.value().type == type_for(graph_.spec_of(step.result).dtype) &&
      !unpromised.contains(step.operands[0])) {
    auto same = std::make_shared<Operand>(*ranges_of(step.operands[0]));
    const Shape& shape = graph_.spec_of(step.result).shape;
    same->sizes = {shape.begin(), shape.end()};
    unseen_[step.result] = std::move(same);
    return;
  }
  const Evaluation exact = evaluation_of(step);
  const ErrorModel model = model_of(step);
  // A change of layout within a node is our lowering's, and the engine rounds nothing in it.
  const bool is_ours = rewriting_ && !step.source.value().is_result && !model.excused &&
                       (step.op == "transpose" || step.op == "reshape");
  auto ranges = is_ours                            ? moved(exact)
                : is_lost(exact) && !model.excused ? anything_for(exact)
                                                   : allowed_by(exact, model, step.result);
  unseen_[step.result] = std::move(ranges);
}

void Propagation::leave(const Step& step) {
  for (const Id operand : step.operands) {
    if (operand != Graph::none && last_use_[operand] == step.result) unseen_.erase(operand);
  }
}

}  // namespace lockstep::fuzz
