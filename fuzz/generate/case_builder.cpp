#include "fuzz/generate/case_builder.h"

#include "common/base/collect.h"
#include "common/base/text.h"
#include "common/ops/axes.h"

namespace lockstep::fuzz {
namespace {

/// From here on, a sum of floats has a bound that could hide a term.
constexpr std::int64_t long_sum = 200;
/// The share of cases that keep only their final results, as applications do.
constexpr double hiding_share = 0.1;

/// Nothing, if the call is invalid.
std::optional<TensorSpec> result_of(const Op& op, const OperandSpecs& operands,
                                    const Dict& attributes) {
  try {
    return op.check(operands, op.options_from(operands, attributes));
  } catch (const OpError&) {
    return std::nullopt;
  }
}

/// Operands of one dtype that broadcast against each other.
Proposal propose_elementwise(ShapeRng& draw, const Op& op) {
  const TensorSpec first = draw.subject();
  std::vector<Shape> shapes{first.shape};
  for (Shape all = first.shape; shapes.size() < op.parameters.size();) {
    shapes.push_back(draw.chance(0.3) ? all : draw.partner(all));
    all = broadcast(all, shapes.back());
  }
  draw.shuffle(shapes);
  Proposal proposal;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    proposal.operands.emplace_back(
        TensorSpec{shapes[i], op.parameters[i].dtype.value_or(first.dtype)});
  }
  return proposal;
}

}  // namespace

Case CaseBuilder::build(Scale scale) {
  choose_settings(scale);
  if (scale == Scale::real && add_real_calls()) return std::move(case_);
  if (scale == Scale::long_axis && add_long_call()) return std::move(case_);
  if (scale == Scale::huge && add_huge_call()) return std::move(case_);
  limit_to(usual_max_elements, usual_max_work);
  draw_.aim_at(thresholds_);
  mode_ = value_mode();
  if (is_network(scale) && add_network(scale)) return std::move(case_);
  length_ = 1 + draw_.weighted({12, 16, 18, 16, 13, 10, 8, 7});
  const bool invalid = promised_.refuses_invalid && draw_.chance(0.02);
  if (invalid) --length_;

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

void CaseBuilder::choose_settings(Scale scale) {
  case_.settings = config_.settings;
  for (const EngineInfo& engine : config_.describe(config_.settings)) {
    for (const Variation& variation : engine.variations) {
      // Tiny limits and budgets would refuse a large case, or spread it over a million draws.
      if (scale != Scale::usual && !is_network(scale) && variation.values.front().is<double>())
        continue;
      if (!draw_.chance(variation.share) || case_.settings.find(variation.setting) != nullptr)
        continue;
      case_.settings.set(variation.setting, draw_.pick(variation.values));
    }
  }
  for (const EngineInfo& engine : config_.describe(case_.settings)) {
    thresholds_.insert(thresholds_.end(), engine.thresholds.begin(), engine.thresholds.end());
    promised_.elements = std::min(promised_.elements, engine.promises.elements);
    promised_.special_values &= engine.promises.special_values;
    promised_.large_integers &= engine.promises.large_integers;
    promised_.refuses_invalid &= engine.promises.refuses_invalid;
  }
}

void CaseBuilder::limit_to(std::int64_t elements, std::int64_t work) {
  max_elements_ = std::min(elements, promised_.elements);
  max_work_ = work;
}

ValueMode CaseBuilder::value_mode() {
  while (true) {
    const ValueMode mode = draw_value_mode(draw_);
    if (promised_.special_values || mode != ValueMode::special) return mode;
  }
}

/// The more operands and attributes an op has, the more ways it has to go wrong.
const Op& CaseBuilder::pick_op() {
  constexpr std::int64_t most_choices = 11;
  while (true) {
    const Op& op = config_.ops->at(draw_.pick(config_.targets));
    if (draw_.between(1, most_choices) <= std::ssize(op.parameters) + std::ssize(op.attributes))
      return op;
  }
}

bool CaseBuilder::is_taken(const Op& op, const Proposal& call) const {
  return !config_.takes || config_.takes(op, call.operands, call.options);
}

bool CaseBuilder::is_taken(const std::string& op, const std::vector<TensorSpec>& operands,
                           const Dict& attributes) const {
  const Op& row = config_.ops->at(op);
  return !config_.takes ||
         is_taken(row, {{operands.begin(), operands.end()}, row.parse(attributes)});
}

bool CaseBuilder::adapts(const Op& op, Proposal& call) {
  try {
    Proposal moved = call;
    config_.adapt(op, moved, draw_);
    op.check(moved.operands, moved.options);
    call = std::move(moved);
    return is_taken(op, call);
  } catch (const InvalidArgument&) {
    return false;
  }
}

Proposal CaseBuilder::propose(const Op& op, const std::optional<TensorSpec>& existing) {
  const auto& recipe = config_.entries->at(op.name).recipe;
  // In the end, a call that is skipped is better than none.
  constexpr int attempts = 400;
  constexpr int attempts_on_existing = 10;
  for (int attempt = 0;; ++attempt) {
    draw_.begin(op, attempt < attempts_on_existing ? existing : std::nullopt, max_elements_);
    Proposal proposal = recipe ? recipe(draw_) : propose_elementwise(draw_, op);
    if (is_taken(op, proposal) || (config_.adapt && adapts(op, proposal)) || attempt == attempts)
      return proposal;
  }
}

bool CaseBuilder::affordable(const OperandSpecs& operands, const TensorSpec& result,
                             std::int64_t terms) const {
  const auto fits = [&](const std::optional<TensorSpec>& spec) {
    return !spec || spec->shape.elements() <= max_elements_;
  };
  return fits(result) && std::ranges::all_of(operands, fits) &&
         result.shape.elements() * terms <= max_work_;
}

std::optional<CaseBuilder::Call> CaseBuilder::draw_call(const Op& op,
                                                        const std::optional<TensorSpec>& existing) {
  constexpr int attempts = 8;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Proposal proposal = propose(op, existing);
    const TensorSpec result = op.check(proposal.operands, proposal.options);
    const std::int64_t terms =
        config_.entries->at(op.name).terms(proposal.operands, proposal.options);
    if (affordable(proposal.operands, result, terms))
      return Call{&op, std::move(proposal), result, terms};
  }
  return std::nullopt;
}

void CaseBuilder::add_call(const Op& op) {
  Id offered = Graph::none;
  if (!live_.empty() && draw_.chance(0.6))
    offered = draw_.coin() ? live_.back() : draw_.pick(live_);
  std::optional<Call> call = draw_call(op, graph_.specs_of({offered})[0]);
  constexpr int attempts = 1000;
  for (int attempt = 0; !call; ++attempt) {
    require(attempt < attempts, "no call of {} fits in {} elements", op.name, max_elements_);
    call = draw_call(op, std::nullopt);
  }
  add_call(*call, offered);
}

void CaseBuilder::add_call(const Call& call, Id offered) {
  Step step{call.op->name, {}, call.op->print(call.proposal.options)};
  for (std::size_t i = 0; i < call.proposal.operands.size(); ++i) {
    if (step.operands.emplace_back(add_operand(call, i, offered)) == offered) offered = Graph::none;
  }
  add_step(calls_.emplace_back(step, call.terms).first);
}

Id CaseBuilder::add_operand(const Call& call, std::size_t index, Id offered) {
  const std::optional<TensorSpec>& spec = call.proposal.operands[index];
  if (!spec) return Graph::none;
  const auto own_domain = call.proposal.domains.find(index);
  if (own_domain != call.proposal.domains.end() && draw_.chance(0.9)) {
    return add_input(*spec, ValueMode::moderate, own_domain->second);
  }
  const auto fits = [&](Id value) {
    return value != Graph::none && graph_.spec_of(value) == *spec;
  };
  if (fits(offered)) return offered;
  const auto shared = std::ranges::find_if(live_, fits);
  if (shared != live_.end() && draw_.chance(0.25)) return *shared;

  ValueMode mode = draw_.chance(0.1) ? value_mode() : mode_;
  if (call.terms >= long_sum && !draw_.is_real() && draw_.chance(0.9)) mode = ValueMode::integers;
  const Domain& domain = config_.entries->at(call.op->name).domain;
  return room() > 1 && draw_.chance(0.4) ? add_produced(*spec, mode, domain)
                                         : add_input(*spec, mode, domain);
}

Id CaseBuilder::add_input(const TensorSpec& spec, ValueMode mode, const Domain& domain) {
  return live_.emplace_back(graph_.add_input(draw_input(draw_, spec, mode, domain, promised_)));
}

Id CaseBuilder::add_reshape(Id x, const Shape& shape) {
  return add_step({"reshape", {x}, {{"shape", Value::list_of(shape)}}});
}

Id CaseBuilder::add_produced(const TensorSpec& spec, ValueMode mode, const Domain& domain) {
  const auto source = [&](const Shape& shape) {
    return add_input({shape, spec.dtype}, mode, domain);
  };
  const auto ones = [&](const Shape& shape) {
    Input input = draw_input(draw_, {shape, spec.dtype}, mode, domain, promised_);
    input.source = Fill{1};
    return live_.emplace_back(graph_.add_input(input));
  };
  const double floats = spec.dtype == DType::float32 ? 1 : 0;
  const double numbers = spec.dtype == DType::boolean ? 0 : 1;
  const auto apply = [&](const std::string& op, const std::vector<Shape>& shapes,
                         const Dict& attributes = {}) {
    const auto specs = collect<TensorSpec>(shapes, [&](const Shape& shape) {
      return TensorSpec{shape, spec.dtype};
    });
    if (!is_taken(op, specs, attributes)) return source(spec.shape);
    Step step{op, {source(shapes[0])}, attributes};
    if (shapes.size() > 1) step.operands.push_back(ones(shapes[1]));
    return add_step(step);
  };
  // Each leaves something else in the padding: ones, NaN from 0 / 0, or copies of real elements.
  switch (draw_.weighted({3, 1, 4 * numbers, 2 * floats, floats, floats})) {
    case 0:
      return apply("reshape", {draw_.reshaped(spec.shape)},
                   {{"shape", Value::list_of(spec.shape)}});
    case 1:
      return apply("transpose", {permuted(spec.shape, resolve_permutation({}, spec.shape.rank()))});
    case 2: return apply("add", {spec.shape, {}});
    case 3: return apply("div", {spec.shape, spec.shape});
    case 4: return apply("relu", {spec.shape});
    default: return apply("exp", {spec.shape});
  }
}

/// An earlier call again: as it was, with one attribute changed, or as a sibling op. That is what
/// shows a cache whose key leaves something out.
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

/// Releases a tensor, perhaps one with a live view, and allocates another of its size.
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

/// A call that is one small change away from a valid one.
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
