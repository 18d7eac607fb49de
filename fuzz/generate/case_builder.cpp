#include "fuzz/generate/case_builder.h"

namespace lockstep::fuzz {
namespace {

/// The share of cases that keep only their final results, as applications do.
constexpr double hiding_share = 0.1;
/// The share of cases that start with an op that their settings matter to, if there is one.
constexpr double aimed_share = 0.5;

/// Nothing, if the call is invalid.
std::optional<TensorSpec> result_of(const Op& op, const OperandSpecs& operands,
                                    const Dict& attributes) {
  try {
    return op.check(operands, op.options_from(operands, attributes));
  } catch (const OpError&) {
    return std::nullopt;
  }
}

}  // namespace

Case CaseBuilder::build(const Slot& slot) {
  if (const auto* example = std::get_if<const Case*>(&slot.aim)) return like(**example);
  const auto* edge = std::get_if<Shape>(&slot.aim);
  const Scale scale = slot.scale;
  choose_settings(edge != nullptr ? std::nullopt : std::optional(scale));
  if (edge != nullptr && add_call_at_edge(*edge)) return std::move(case_);
  if ((scale == Scale::real || scale == Scale::repeated) && add_real_calls(scale))
    return std::move(case_);
  if (scale == Scale::long_axis && add_long_call()) return std::move(case_);
  if (scale == Scale::huge && add_huge_call()) return std::move(case_);
  limit_to(usual_max_elements, usual_max_work);
  draw_.aim_at(thresholds_);
  mode_ = value_mode();
  if (is_network(scale) && add_network(scale)) return std::move(case_);
  length_ = 1 + draw_.weighted({12, 16, 18, 16, 13, 10, 8, 7});
  const bool invalid = promised_.refuses_invalid && draw_.chance(0.02);
  if (invalid) --length_;

  if (const auto* op = std::get_if<const Op*>(&slot.aim)) {
    add_call(**op);
  } else if (room() > 0 && !affected_ops_.empty() && draw_.chance(aimed_share)) {
    add_aimed_call(config_.ops->at(draw_.pick(affected_ops_)));
  }
  while (room() > 0) {
    switch (calls_.empty() ? 0 : draw_.weighted({64, 18, 6, 12})) {
      case 0: add_call(pick_op()); break;
      case 1: add_twin(); break;
      case 2: graph_.add_step({"read", {draw_.pick(live_)}}); break;
      default: add_recycling();
    }
  }
  if (invalid) add_invalid_call();
  if (!invalid && draw_.chance(hiding_share)) graph_.add_final_outputs();
  return std::move(case_);
}

Case CaseBuilder::like(const Case& example) {
  std::vector<Input> inputs = example.graph.inputs();
  for (Input& input : inputs) {
    if (auto* random = std::get_if<Random>(&input.source))
      random->seed = values_.between(0, 999'999);
  }
  Dict settings = example.settings.overlaid(config_.settings);
  for (const EngineInfo& engine : config_.describe(config_.settings)) {
    for (const Variation& variation : engine.variations) {
      if (variation.keeps_programs && values_.chance(variation.share) &&
          settings.find(variation.setting) == nullptr)
        settings.set(variation.setting, values_.pick(variation.values));
    }
  }
  return {.settings = std::move(settings), .graph = {std::move(inputs), example.graph.steps()}};
}

void CaseBuilder::choose_settings(std::optional<Scale> scale) {
  case_.settings = config_.settings;
  const std::vector<EngineInfo> engines = config_.describe(config_.settings);
  const bool is_large = scale != Scale::usual && !is_network(scale.value_or(Scale::usual));
  const bool is_pooled = scale == Scale::network || scale == Scale::repeated;
  // The cases of one design differ in the settings that need no other programs.
  const auto vary = [&](Rng& rng, bool of_design) {
    for (const EngineInfo& engine : engines) {
      for (const Variation& variation : engine.variations) {
        const bool is_free = is_pooled && (!engine.builds_programs || variation.keeps_programs);
        // Tiny limits and budgets would refuse a large case, or spread it over a million draws.
        if (is_free == of_design || (is_large && variation.values.front().is<double>())) continue;
        if (!rng.chance(variation.share) || case_.settings.find(variation.setting) != nullptr)
          continue;
        case_.settings.set(variation.setting, rng.pick(variation.values));
        std::ranges::copy_if(variation.ops, std::back_inserter(affected_ops_), [&](const auto& op) {
          return std::ranges::count(config_.targets, op) > 0;
        });
      }
    }
  };
  if (scale) vary(draw_, true);
  for (const EngineInfo& engine : config_.describe(case_.settings)) {
    thresholds_.insert(thresholds_.end(), engine.thresholds.begin(), engine.thresholds.end());
    promised_.elements = std::min(promised_.elements, engine.promises.elements);
    promised_.special_values &= engine.promises.special_values;
    promised_.large_integers &= engine.promises.large_integers;
    promised_.refuses_invalid &= engine.promises.refuses_invalid;
  }
  if (scale) vary(values_, false);
}

void CaseBuilder::limit_to(std::int64_t elements, std::int64_t work) {
  max_elements_ = std::min(elements, promised_.elements);
  max_work_ = work;
}

ValueMode CaseBuilder::value_mode() {
  while (true) {
    const ValueMode mode = draw_value_mode(values_);
    if (promised_.special_values || mode != ValueMode::special) return mode;
  }
}

const Op& CaseBuilder::pick_op() {
  constexpr std::int64_t most_choices = 11;
  while (true) {
    const Op& op = config_.ops->at(draw_.pick(config_.targets));
    if (draw_.between(1, most_choices) <= std::ssize(op.parameters) + std::ssize(op.attributes))
      return op;
  }
}

void CaseBuilder::add_twin() {
  auto [step, terms] = draw_.pick(calls_);
  const Op& op = config_.ops->at(step.op);
  if (!is_live(step.operands[0])) return;
  const OperandSpecs operands = graph_.specs_of(step.operands);

  const int change = draw_.weighted({1, op.attributes.empty() ? 0.0 : 3.0, 2});
  if (change == 1) {
    const Dict other = op.print(propose(op, operands[0]).options);
    const std::string_view name = draw_.pick(op.attributes).name;
    step.attributes.erase(name);
    if (const Value* value = other.find(name)) step.attributes.set(name, *value);
  } else if (change == 2) {
    std::vector<std::string> siblings;
    for (const Op& other : config_.ops->all()) {
      if (other.parameters.size() == op.parameters.size() &&
          std::ranges::equal(other.attributes, op.attributes, {}, &FieldInfo::name,
                             &FieldInfo::name) &&
          std::ranges::count(config_.targets, other.name) > 0) {
        siblings.push_back(other.name);
      }
    }
    step.op = draw_.pick(siblings);
  }
  if (!std::ranges::all_of(step.operands, [&](Id id) { return id == Graph::none || is_live(id); }))
    return;
  const std::optional<TensorSpec> result =
      result_of(config_.ops->at(step.op), operands, step.attributes);
  const Op& twin = config_.ops->at(step.op);
  if (result && affordable({}, *result, terms) &&
      is_taken(twin, {operands, twin.parse(step.attributes)}))
    add_step(step);
}

void CaseBuilder::add_recycling() {
  if (live_.size() < 2) return;
  const auto victim = live_.begin() + draw_.between(0, std::ssize(live_) - 1);
  const Id released = *victim;
  const TensorSpec spec = graph_.spec_of(released);
  live_.erase(victim);
  if (room() >= 3 && draw_.coin()) {
    const Shape shape = draw_.coin() ? spec.shape : draw_.reshaped(spec.shape);
    if (can_reshape(spec, shape)) add_reshape(released, shape);
  }
  graph_.add_step({"dispose", {released}});
  if (room() > 0) add_produced(spec, mode_);
}

void CaseBuilder::add_invalid_call() {
  const Op& op = pick_op();
  constexpr int attempts = 20;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::optional<Call> call = draw_call(op, std::nullopt);
    if (!call) continue;
    OperandSpecs operands = call->proposal.operands;
    Step step{op.name, {}, op.print(call->proposal.options), "refused"};
    std::optional<TensorSpec>& operand = operands[draw_.between(0, std::ssize(operands) - 1)];
    const int change = draw_.weighted({4, 2, 3, 1});
    if (change == 0 && operand && operand->shape.rank() > 0) {
      const int axis = static_cast<int>(draw_.axis(operand->shape.rank()));
      operand->shape = operand->shape.with(axis, draw_.size());
    } else if (change == 1 && operand) {
      operand->dtype = draw_.pick({DType::float32, DType::int32, DType::boolean});
    } else if (change == 2 && !op.attributes.empty()) {
      const std::string_view name = draw_.pick(op.attributes).name;
      const Value number = draw_.pick({-7, -1, 0, 7});
      const Value* old = step.attributes.find(name);
      List list = old != nullptr && old->is<List>() && !old->as_list().empty() ? old->as_list()
                                                                               : List{1, 1};
      list[draw_.between(0, std::ssize(list) - 1)] = number;
      step.attributes.set(name, draw_.chance(0.7) ? list : number);
    } else {
      operands.pop_back();
    }
    if (result_of(op, operands, step.attributes) || operands.empty() ||
        !affordable(operands, {}, 1))
      continue;
    for (const auto& spec : operands)
      step.operands.push_back(spec ? add_input(*spec, mode_) : Graph::none);
    graph_.add_any_step(step);
    case_.expect.error = true;
    return;
  }
  length_ = static_cast<int>(graph_.steps().size()) + 1;
  add_call(op);
}

}  // namespace lockstep::fuzz
