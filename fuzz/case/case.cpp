#include "fuzz/case/case.h"

#include <set>

namespace lockstep::fuzz {

Label Case::label_of(std::int64_t step) const {
  if (step == 0 || step > std::ssize(graph.steps())) return {0, model ? "model" : "input"};
  const Step& found = graph.steps()[step - 1];
  if (labels && labels->contains(found.name)) return labels->at(found.name);
  return {step, found.op, found.source ? found.source->node : ""};
}

Case Case::with(std::vector<Input> inputs, std::vector<Step> steps) const {
  Case edited{
      name, note, settings, {std::move(inputs), std::move(steps), graph.outputs(), graph.ops()}};
  if (hides_values()) edited.graph.add_final_outputs();
  edited.expect.error = edited.graph.invalid_step() != 0;
  return edited;
}

Case Case::exposed() const {
  Case open = *this;
  if (!hides_values()) return open;
  open.graph = {graph.inputs(), graph.steps(), {}, graph.ops()};
  open.expect = {expect.answers, expect.error};
  return open;
}

Case Case::uncompiled() const {
  Case eager = *this;
  eager.settings.set(compile_setting, false);
  for (auto& [engine, paths] : eager.expect.paths) std::erase_if(paths, is_pass);
  return eager;
}

Case Case::compiled() const {
  Case whole{name, note, settings, graph, {.paths = expect.paths}, is_network};
  whole.settings.set(compile_setting, true);
  if (!hides_values()) whole.graph.add_final_outputs();
  for (auto& [engine, paths] : whole.expect.paths) std::erase_if(paths, std::not_fn(is_pass));
  for (const auto& [value, answer] : expect.answers) {
    if (std::ranges::count(whole.graph.outputs(), graph.id_of(value)) > 0)
      whole.expect.answers.emplace(value, answer);
  }
  return whole;
}

Case Case::prefix(std::size_t count) const {
  if (count >= graph.steps().size()) return *this;
  const auto first = std::span(graph.steps()).first(count);
  Case start = with(graph.inputs(), {first.begin(), first.end()});
  for (const auto& answer : expect.answers) {
    if (std::cmp_less_equal(graph.maker_of(graph.id_of(answer.first)), count))
      start.expect.answers.insert(answer);
  }
  return start;
}

Case Case::after(const Case& earlier) const {
  const auto moved = [&](Id id) { return id == Graph::none ? id : id + graph.value_count(); };
  std::vector<Input> inputs = earlier.graph.inputs();
  std::vector<Step> steps = earlier.graph.steps();
  for (Input& input : inputs) {
    input.name = "earlier_" + input.name;
    input.id = moved(input.id);
  }
  for (Step& step : steps) {
    if (step.computes()) step.name = "earlier_" + step.name;
    step.result = moved(step.result);
    for (Id& operand : step.operands) operand = moved(operand);
  }
  inputs.insert(inputs.end(), graph.inputs().begin(), graph.inputs().end());
  steps.insert(steps.end(), graph.steps().begin(), graph.steps().end());
  return with(std::move(inputs), std::move(steps));
}

Case Case::part(const Region& region, const std::function<Input(Id)>& input_for) const {
  std::vector<Input> inputs;
  std::vector<Step> steps;
  std::set<Id> known{Graph::none};
  for (const std::int64_t number : region) {
    const Step& step = steps.emplace_back(graph.steps().at(number - 1));
    known.insert(step.result);
    for (const Id operand : step.operands) {
      if (!known.insert(operand).second) continue;
      Input& input = inputs.emplace_back(input_for(operand));
      input.name = graph.name_of(operand);
      input.id = operand;
    }
  }
  Case cut{name, note, settings, {std::move(inputs), std::move(steps), {}, graph.ops()}};
  if (region.size() > 1) cut.graph.add_final_outputs();
  return cut;
}

}  // namespace lockstep::fuzz
