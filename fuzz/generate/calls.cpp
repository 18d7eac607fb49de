#include "common/base/text.h"
#include "common/ops/axes.h"
#include "fuzz/generate/case_builder.h"

namespace lockstep::fuzz {
namespace {

/// From here on, a sum of floats has a bound that could hide a term.
constexpr std::int64_t long_sum = 200;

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

bool CaseBuilder::can_reshape(const TensorSpec& spec, const Shape& shape) const {
  return is_taken("reshape", {spec}, {{"shape", Value::list_of(shape)}});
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

void CaseBuilder::add_aimed_call(const Op& op) {
  const auto work_of = [](const Call& call) { return call.result.shape.elements() * call.terms; };
  std::optional<Call> heaviest;
  for (int left = max_elements_ < usual_max_elements ? 12 : 0; left > 0; --left) {
    std::optional<Call> call = draw_call(op, std::nullopt);
    if (call && (!heaviest || work_of(*call) > work_of(*heaviest))) heaviest = std::move(call);
  }
  heaviest ? add_call(*heaviest, Graph::none) : add_call(op);
}

Id CaseBuilder::add_input(const TensorSpec& spec, ValueMode mode, const Domain& domain) {
  return live_.emplace_back(graph_.add_input(draw_input(values_, spec, mode, domain, promised_)));
}

Id CaseBuilder::add_step(Step step) { return live_.emplace_back(graph_.add_step(std::move(step))); }

Id CaseBuilder::add_reshape(Id x, const Shape& shape) {
  return add_step({"reshape", {x}, {{"shape", Value::list_of(shape)}}});
}

Id CaseBuilder::add_produced(const TensorSpec& spec, ValueMode mode, const Domain& domain) {
  const auto source = [&](const Shape& shape) {
    return add_input({shape, spec.dtype}, mode, domain);
  };
  const auto ones = [&](const Shape& shape) {
    Input input = draw_input(values_, {shape, spec.dtype}, mode, domain, promised_);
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

  ValueMode mode = values_.chance(0.1) ? value_mode() : mode_;
  if (call.terms >= long_sum && !draw_.is_real() && values_.chance(0.9)) mode = ValueMode::integers;
  const Domain& domain = config_.entries->at(call.op->name).domain;
  return room() > 1 && draw_.chance(0.4) ? add_produced(*spec, mode, domain)
                                         : add_input(*spec, mode, domain);
}

}  // namespace lockstep::fuzz
