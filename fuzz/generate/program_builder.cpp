#include "fuzz/generate/program_builder.h"

#include <algorithm>

#include "common/ops/axes.h"
#include "common/text.h"

namespace lockstep::fuzz {
namespace {

/// From here on, a sum of floats has a bound that could hide a term.
constexpr std::int64_t long_sum = 200;

}  // namespace

Case ProgramBuilder::build(Scale scale) {
  choose_settings(scale);
  if (scale == Scale::long_axis && add_long_call()) return std::move(case_);
  if (scale == Scale::huge && add_huge_call()) return std::move(case_);
  limit_to(usual_max_elements, usual_max_work);
  draw_.aim_at(thresholds_);
  mode_ = value_mode();
  length_ = 1 + draw_.weighted({12, 16, 18, 16, 13, 10, 8, 7});
  const bool invalid = aim_.invalid_calls && draw_.chance(0.02);
  if (invalid) --length_;

  while (room() > 0) {
    switch (calls_.empty() ? 0 : draw_.weighted({64, 18, 6, 12})) {
      case 0: add_call(pick_op()); break;
      case 1: add_twin(); break;
      case 2: case_.steps.push_back({"read", {draw_.pick(live_).name}}); break;
      default: add_recycling();
    }
  }
  if (invalid) add_invalid_call();
  return std::move(case_);
}

void ProgramBuilder::choose_settings(Scale scale) {
  case_.config = aim_.settings;
  for (const EngineInfo& engine : aim_.describe(aim_.settings)) {
    for (const Variation& variation : engine.variations) {
      // Tiny limits and budgets would refuse a large case, or spread it over a million draws.
      if (scale != Scale::usual && variation.values.front().is<double>()) continue;
      if (!draw_.chance(variation.share) || case_.config.find(variation.setting) != nullptr)
        continue;
      case_.config.set(variation.setting, draw_.pick(variation.values));
    }
  }
  for (const EngineInfo& engine : aim_.describe(case_.config)) {
    thresholds_.insert(thresholds_.end(), engine.thresholds.begin(), engine.thresholds.end());
    promised_elements_ = std::min(promised_elements_, engine.promises.elements);
  }
}

void ProgramBuilder::limit_to(std::int64_t elements, std::int64_t work) {
  max_elements_ = std::min(elements, promised_elements_);
  max_work_ = work;
}

ValueMode ProgramBuilder::value_mode() {
  while (true) {
    const ValueMode mode = draw_value_mode(draw_);
    if (aim_.special_values || mode != ValueMode::special) return mode;
  }
}

/// The more operands and attributes an op has, the more ways it has to go wrong.
const Op& ProgramBuilder::pick_op() {
  constexpr std::int64_t most_choices = 11;
  while (true) {
    const Op& op = aim_.ops->at(draw_.pick(aim_.targets));
    if (draw_.between(1, most_choices) <= std::ssize(op.parameters) + std::ssize(op.attributes))
      return op;
  }
}

Proposal ProgramBuilder::propose(const Op& op, const std::optional<TensorSpec>& existing) {
  const auto recipe = aim_.recipes->find(op.name);
  // In the end, a call that is skipped is better than none.
  constexpr int attempts = 40;
  for (int attempt = 0;; ++attempt) {
    draw_.begin(op, attempt < attempts / 4 ? existing : std::nullopt, max_elements_);
    Proposal proposal =
        recipe == aim_.recipes->end() ? propose_elementwise(draw_, op) : recipe->second(draw_);
    if (!aim_.takes || attempt == attempts || aim_.takes(op, proposal.operands, proposal.options))
      return proposal;
  }
}

bool ProgramBuilder::affordable(const Proposal& proposal, const TensorSpec& result) const {
  const auto fits = [&](const std::optional<TensorSpec>& spec) {
    return !spec || spec->shape.elements() <= max_elements_;
  };
  return fits(result) && std::ranges::all_of(proposal.operands, fits) &&
         result.shape.elements() * proposal.terms <= max_work_;
}

std::optional<ProgramBuilder::Call> ProgramBuilder::draw_call(
    const Op& op, const std::optional<TensorSpec>& existing) {
  constexpr int attempts = 8;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Proposal proposal = propose(op, existing);
    const TensorSpec result = op.check(proposal.operands, proposal.options);
    if (affordable(proposal, result)) return Call{&op, std::move(proposal), result};
  }
  return std::nullopt;
}

void ProgramBuilder::add_call(const Op& op) {
  std::optional<Live> offered;
  if (!live_.empty() && draw_.chance(0.6))
    offered = draw_.coin() ? live_.back() : draw_.pick(live_);
  std::optional<Call> call = draw_call(op, offered ? std::optional(offered->spec) : std::nullopt);
  constexpr int attempts = 1000;
  for (int attempt = 0; !call; ++attempt) {
    require(attempt < attempts, "no call of {} fits in {} elements", op.name, max_elements_);
    call = draw_call(op, std::nullopt);
  }
  add_call(*call, offered);
}

void ProgramBuilder::add_call(const Call& call, std::optional<Live> offered) {
  Step step{call.op->name, {}, call.op->print(call.proposal.options)};
  for (std::size_t i = 0; i < call.proposal.operands.size(); ++i) {
    step.in.push_back(add_operand(call, i, offered ? &*offered : nullptr));
    if (offered && step.in.back() == offered->name) offered.reset();
  }
  add_step(step, call.result);
  calls_.emplace_back(step, call.proposal.terms);
}

std::string ProgramBuilder::add_operand(const Call& call, std::size_t index, const Live* offered) {
  const std::optional<TensorSpec>& spec = call.proposal.operands[index];
  if (!spec) return "";
  const auto own_domain = call.proposal.domains.find(index);
  if (own_domain != call.proposal.domains.end() && draw_.chance(0.9)) {
    return add_input(*spec, ValueMode::moderate, own_domain->second);
  }
  if (offered != nullptr && offered->spec == *spec) return offered->name;
  const auto shared = std::ranges::find(live_, *spec, &Live::spec);
  if (shared != live_.end() && draw_.chance(0.25)) return shared->name;

  ValueMode mode = draw_.chance(0.1) ? value_mode() : mode_;
  if (call.proposal.terms >= long_sum && draw_.chance(0.9)) mode = ValueMode::integers;
  const Domain& domain = aim_.references->at(call.op->name).domain;
  return room() > 1 && draw_.chance(0.4) ? add_produced(*spec, mode, domain)
                                         : add_input(*spec, mode, domain);
}

std::string ProgramBuilder::add_input(const TensorSpec& spec, ValueMode mode,
                                      const Domain& domain) {
  Input& input = case_.inputs.emplace_back(draw_input(draw_, spec, mode, domain));
  input.name = "x" + std::to_string(case_.inputs.size() - 1);
  live_.push_back({input.name, spec});
  return input.name;
}

std::string ProgramBuilder::add_step(Step step, const TensorSpec& result) {
  step.out = "t" + std::to_string(case_.steps.size() + 1);
  live_.push_back({step.out, result});
  return case_.steps.emplace_back(std::move(step)).out;
}

std::string ProgramBuilder::add_produced(const TensorSpec& spec, ValueMode mode,
                                         const Domain& domain) {
  const auto source = [&](const Shape& shape) {
    return add_input({shape, spec.dtype}, mode, domain);
  };
  const auto ones = [&](const Shape& shape) {
    std::string name = source(shape);
    case_.inputs.back().source = Fill{1};
    return name;
  };
  const double floats = spec.dtype == DType::float32 ? 1 : 0;
  const double numbers = spec.dtype == DType::boolean ? 0 : 1;
  // Each leaves something else in the padding: ones, NaN from 0 / 0, or copies of real elements.
  switch (draw_.weighted({3, 1, 4 * numbers, 2 * floats, floats, floats})) {
    case 0:
      return add_step({"reshape",
                       {source(draw_.reshaped(spec.shape))},
                       {{"shape", Value::list_of(spec.shape)}}},
                      spec);
    case 1:
      return add_step(
          {"transpose", {source(permuted(spec.shape, resolve_permutation({}, spec.shape.rank())))}},
          spec);
    case 2: return add_step({"add", {source(spec.shape), ones({})}}, spec);
    case 3: return add_step({"div", {source(spec.shape), ones(spec.shape)}}, spec);
    case 4: return add_step({"relu", {source(spec.shape)}}, spec);
    default: return add_step({"exp", {source(spec.shape)}}, spec);
  }
}

std::optional<TensorSpec> ProgramBuilder::result_of(const Step& step) const {
  OperandSpecs operands(step.in.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (step.in[i].empty()) continue;
    const auto found = std::ranges::find(live_, step.in[i], &Live::name);
    if (found == live_.end()) return std::nullopt;
    operands[i] = found->spec;
  }
  try {
    const Op& op = aim_.ops->at(step.op);
    return op.check(operands, op.options_from(operands, step.attributes));
  } catch (const OpError&) {
    return std::nullopt;
  }
}

/// An earlier call again: as it was, with one attribute changed, or as a sibling op. That is what
/// shows a cache whose key leaves something out.
void ProgramBuilder::add_twin() {
  auto [step, terms] = draw_.pick(calls_);
  const Op& op = aim_.ops->at(step.op);
  const auto first = std::ranges::find(live_, step.in[0], &Live::name);
  if (first == live_.end()) return;

  const int change = draw_.weighted({1, op.attributes.empty() ? 0.0 : 3.0, 2});
  if (change == 1) {
    const Dict other = op.print(propose(op, first->spec).options);
    const std::string_view name = draw_.pick(op.attributes).name;
    step.attributes.erase(name);
    if (const Value* value = other.find(name)) step.attributes.set(name, *value);
  } else if (change == 2) {
    std::vector<std::string> siblings;
    for (const Op& other : aim_.ops->all()) {
      if (other.parameters.size() == op.parameters.size() &&
          std::ranges::equal(other.attributes, op.attributes, {}, &FieldInfo::name,
                             &FieldInfo::name) &&
          std::ranges::count(aim_.targets, other.name) > 0) {
        siblings.push_back(other.name);
      }
    }
    step.op = draw_.pick(siblings);
  }
  const std::optional<TensorSpec> result = result_of(step);
  if (result && affordable({.terms = terms}, *result)) add_step(step, *result);
}

/// Releases a tensor, perhaps one with a live view, and allocates another of its size.
void ProgramBuilder::add_recycling() {
  if (live_.size() < 2) return;
  const auto victim = live_.begin() + draw_.between(0, std::ssize(live_) - 1);
  const Live released = *victim;
  live_.erase(victim);
  if (room() >= 3 && draw_.coin()) {
    const Shape view = draw_.coin() ? released.spec.shape : draw_.reshaped(released.spec.shape);
    add_step({"reshape", {released.name}, {{"shape", Value::list_of(view)}}},
             {view, released.spec.dtype});
  }
  case_.steps.push_back({"dispose", {released.name}});
  if (room() > 0) add_produced(released.spec, mode_);
}

/// A call that is one small change away from a valid one.
void ProgramBuilder::add_invalid_call() {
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
    try {
      op.check(operands, op.options_from(operands, step.attributes));
    } catch (const OpError&) {
      if (operands.empty() || !affordable({operands}, {})) continue;
      for (const auto& spec : operands) step.in.push_back(spec ? add_input(*spec, mode_) : "");
      case_.steps.push_back(step);
      case_.expect_error = true;
      return;
    }
  }
  length_ = static_cast<int>(case_.steps.size()) + 1;
  add_call(op);
}

}  // namespace lockstep::fuzz
