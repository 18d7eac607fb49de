#include <lockstep/recorder.h>

#include <algorithm>

#include "common/base/text.h"

namespace lockstep {

Recorder::Recorder(std::shared_ptr<Engine> engine, const NamedTensors& inputs)
    : EngineObserver(std::move(engine)) {
  for (const auto& [name, tensor] : inputs) {
    require(&tensor.engine() == &this->engine() && !values_.contains(tensor.id()),
            "the input {} is on another engine, or has two names", quote(name));
    value_of(tensor, name);
  }
}

Graph::Id Recorder::value_of(const Tensor& tensor, const std::string& name) {
  if (!tensor.has_value()) return Graph::none;
  if (const auto known = values_.find(tensor.id()); known != values_.end()) return known->second;
  inputs_.push_back(Graph::Input::holding(name, tensor.read()));
  inputs_.back().is_constant = name.empty();
  return inputs_.back().id = values_[tensor.id()] = next_value_++;
}

void Recorder::ran(const Call& call, const Tensor& result) {
  if (call.op.kernel.has_value()) {
    custom_op_ = call.op.name;
    return;
  }
  Graph::Step step{.op = call.op.name, .attributes = call.op.print(call.any_options)};
  for (const Tensor& operand : call.operands) step.operands.push_back(value_of(operand));
  while (step.operands.back() == Graph::none) step.operands.pop_back();
  step.result = values_[result.id()] = next_value_++;
  steps_.push_back(std::move(step));
}

void Recorder::reading(const Tensor& tensor) {
  if (const auto known = values_.find(tensor.id()); known != values_.end())
    steps_.push_back({"read", {known->second}});
}

void Recorder::released(std::uint64_t id) noexcept {
  if (const auto known = values_.extract(id)) steps_.push_back({"dispose", {known.mapped()}});
}

Graph Recorder::graph(const NamedTensors& outputs) const {
  check_thread();
  if (!custom_op_.empty())
    throw Unsupported("a graph cannot hold the custom kernel " + quote(custom_op_));
  std::vector<Graph::Step> steps;
  std::ranges::copy_if(steps_, std::back_inserter(steps), &Graph::Step::computes);
  std::vector<Graph::Id> kept;
  for (const auto& [name, tensor] : outputs) {
    const auto known = &tensor.engine() == &engine() ? values_.find(tensor.id()) : values_.end();
    kept.push_back(known == values_.end() ? Graph::none : known->second);
    const auto maker = std::ranges::lower_bound(steps, kept.back(), {}, &Graph::Step::result);
    require(maker != steps.end() && maker->result == kept.back() && maker->name.empty(),
            "the output {} is not the result of a recorded op, or has two names", quote(name));
    maker->name = name;
  }
  return {inputs_, steps, kept};
}

}  // namespace lockstep
