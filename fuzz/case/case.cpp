#include "fuzz/case/case.h"

#include <set>

namespace lockstep::fuzz {

std::string Case::op_at(std::int64_t step) const {
  if (has_nodes()) return "model";
  return step == 0 ? "input" : graph.steps().at(step - 1).op;
}

Case Case::with(std::vector<Input> inputs, std::vector<Step> steps) const {
  Case edited{
      name, note, settings, {std::move(inputs), std::move(steps), graph.outputs(), graph.ops()}};
  if (hides_values()) edited.graph.add_final_outputs();
  edited.expect.error = edited.graph.invalid_step() != 0;
  return edited;
}

Case Case::exposed() const {
  return {name,
          note,
          settings,
          {graph.inputs(), graph.steps(), {}, graph.ops()},
          {expect.answers, expect.error}};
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

Case Case::step_alone(const Step& step, const std::function<Input(Id)>& input_for) const {
  std::vector<Input> inputs;
  std::set<Id> done{Graph::none};
  for (const Id operand : step.operands) {
    if (!done.insert(operand).second) continue;
    Input& input = inputs.emplace_back(input_for(operand));
    input.name = graph.name_of(operand);
    input.id = operand;
  }
  return {name, note, settings, {std::move(inputs), {step}, {}, graph.ops()}};
}

}  // namespace lockstep::fuzz
