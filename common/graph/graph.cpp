#include <lockstep/graph.h>

#include "common/base/text.h"

namespace lockstep {

Graph::Graph(std::vector<Input> inputs, std::vector<Step> steps, const std::vector<Id>& outputs,
             const OpTable& ops)
    : ops_(&ops) {
  // Reserved, so that no value without a name gets one of these.
  for (const Input& input : inputs) ids_[input.name] = none;
  for (const Step& step : steps) ids_[step.name] = none;
  ids_.erase("");
  std::unordered_map<Id, Id> renumbered;
  for (Input& input : inputs) {
    const Id given = input.id;
    renumbered[given] = add_input(std::move(input));
  }
  for (Step& step : steps) {
    for (Id& operand : step.operands) {
      require(operand == none || renumbered.contains(operand), "there is no value {}", operand);
      if (operand != none) operand = renumbered[operand];
    }
    const Id given = step.computes() ? step.result : none;
    renumbered[given] = add_any_step(std::move(step));
  }
  for (const Id output : outputs) {
    if (renumbered.contains(output)) add_output(renumbered[output]);
  }
}

const Graph::Known& Graph::at(Id value) const {
  require(value >= 0 && value < value_count(), "there is no value {}", value);
  return values_[value];
}

const Graph::Known& Graph::live(Id value) const {
  if (at(value).disposed) throw InvalidArgument(quote(name_of(value)) + " is used after dispose");
  return values_[value];
}

Graph::Id Graph::add_value(std::string& name, const TensorSpec& spec, int maker) {
  if (name.empty()) {
    name = maker == 0 ? fmt::format("x{}", inputs_.size()) : fmt::format("t{}", maker);
    while (ids_.contains(name)) name += '_';
  }
  Id& id = ids_.try_emplace(name, none).first->second;
  if (id != none) throw InvalidArgument("the name " + quote(name) + " is used twice");
  id = value_count();
  values_.push_back({name, spec, maker});
  return id;
}

Graph::Id Graph::add_input(Input input) {
  input.validate();
  input.id = add_value(input.name, input.spec, 0);
  return inputs_.emplace_back(std::move(input)).id;
}

Graph::Id Graph::add_step(Step step) { return append(std::move(step), false); }
Graph::Id Graph::add_any_step(Step step) { return append(std::move(step), true); }

Graph::Id Graph::append(Step step, bool may_be_invalid) {
  step.row = step.computes() ? &ops_->at(step.op) : nullptr;
  step.result = none;
  step.options.reset();
  const OperandSpecs operands = specs_of(step.operands);
  for (const Id operand : step.operands) {
    if (operand != none) live(operand);
  }
  if (!step.computes()) {
    require(operands.size() == 1 && operands[0] && step.name.empty() && step.attributes.empty(),
            R"({} takes one name in "in", and has no "out" or "attrs")", step.op);
    Known& value = values_[step.operands[0]];
    require(step.is_read() || !value.is_output, "the output {} is disposed", quote(value.name));
    value.disposed = step.is_dispose();
    return steps_.emplace_back(std::move(step)).result;
  }

  if (!step.attributes.empty())
    step.attributes.check_keys("attribute", field_names(step.row->attributes));
  TensorSpec result;
  std::string broken_rule;
  try {
    if (invalid_step_ == 0) {
      std::any options = step.row->options_from(operands, step.attributes);
      result = step.row->check(operands, options);
      step.options = std::move(options);
    }
  } catch (const OpError& error) {
    if (!may_be_invalid) throw;
    broken_rule = error.what();
  }
  const int number = static_cast<int>(steps_.size()) + 1;
  step.result = add_value(step.name, result, number);
  if (!broken_rule.empty()) std::tie(invalid_step_, broken_rule_) = std::tie(number, broken_rule);
  return steps_.emplace_back(std::move(step)).result;
}

void Graph::add_output(Id value) {
  if (live(value).is_output) return;
  values_[value].is_output = true;
  outputs_.push_back(value);
}

void Graph::add_final_outputs() {
  std::vector<bool> is_used(values_.size());
  for (const Step& step : steps_) {
    for (const Id operand : step.operands) {
      if (operand != none && !step.is_read()) is_used[operand] = true;
    }
  }
  for (const Step& step : steps_) {
    if (step.computes() && !is_used[step.result]) add_output(step.result);
  }
}

std::vector<Graph::Id> Graph::results() const {
  std::vector<Id> kept = outputs_;
  for (Id value = 0; outputs_.empty() && value < value_count(); ++value) {
    if (values_[value].maker > 0 && !values_[value].disposed) kept.push_back(value);
  }
  return kept;
}

Graph::Id Graph::id_of(const std::string& name) const {
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  throw InvalidArgument(unknown_name("name", name, values_, &Known::name));
}

OperandSpecs Graph::specs_of(const std::vector<Id>& operands) const {
  OperandSpecs specs(operands.size());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (operands[i] != none) specs[i] = spec_of(operands[i]);
  }
  return specs;
}

}  // namespace lockstep
