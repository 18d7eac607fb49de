#include "common/graph/executor.h"

#include "common/base/text.h"

namespace lockstep {

void EngineMachine::load(const Graph::Input& input) {
  const auto given = given_.extract(input.name);
  live_.emplace(input.id, given ? given.mapped() : engine_.upload(*input.values()));
}

void EngineMachine::compute(const Graph::Step& step) {
  const auto operands = collect<Tensor>(
      step.operands, [&](Graph::Id id) { return id == Graph::none ? Tensor() : tensor(id); });
  // It is for the engine to refuse an invalid step.
  live_.emplace(step.result, step.options.has_value()
                                 ? engine_.run(*step.row, operands, step.options)
                                 : engine_.run(*step.row, operands, step.attributes));
}

std::vector<std::vector<Graph::Id>> releases_of(const Graph& graph) {
  constexpr int never = -1;
  const bool keeps_all = graph.outputs().empty();
  std::vector<int> ends(graph.value_count(), keeps_all ? never : 0);
  int number = 0;
  for (const Graph::Step& step : graph.steps()) {
    ++number;
    if (keeps_all && !step.is_dispose()) continue;
    if (step.computes()) ends[step.result] = number;
    for (const Graph::Id operand : step.operands) {
      if (operand != Graph::none) ends[operand] = number;
    }
  }
  for (const Graph::Id output : graph.outputs()) ends[output] = never;
  std::vector<std::vector<Graph::Id>> releases(number + 1);
  for (Graph::Id value = 0; value < graph.value_count(); ++value) {
    if (ends[value] != never) releases[ends[value]].push_back(value);
  }
  return releases;
}

void execute(const Graph& graph, Machine& machine, const StepObserver& observer) {
  const auto releases = releases_of(graph);
  for (int number = 0; number < std::ssize(releases); ++number) {
    if (observer) observer(number);
    if (number == 0) {
      for (const Graph::Input& input : graph.inputs()) machine.load(input);
    } else if (const Graph::Step& step = graph.steps()[number - 1]; step.computes()) {
      machine.compute(step);
    } else if (step.is_read()) {
      machine.read(step.operands[0]);
    }
    for (const Graph::Id value : releases[number]) machine.release(value);
  }
}

void Graph::check_input(const std::string& name, const Tensor& tensor, const Engine& engine) const {
  const Known& input = at(id_of(name));
  if (input.maker != 0) throw InvalidArgument(quote(name) + " is not an input");
  if (tensor.spec() != input.spec || &tensor.engine() != &engine) {
    throw InvalidArgument(fmt::format("the input {} must be {} on this engine, not {} on {}",
                                      quote(name), to_string(input.spec), to_string(tensor.spec()),
                                      tensor.engine().info().name));
  }
}

NamedTensors Graph::upload(Place place, NamedTensors given) const {
  for (const auto& [name, tensor] : given) check_input(name, tensor, *place);
  for (const Input& input : inputs_) {
    if (given.contains(input.name)) continue;
    const bool scalar = input.spec.shape.rank() == 0;
    given[input.name] =
        scalar ? place->upload_exactly(*input.values()) : place->upload(*input.values());
  }
  return given;
}

NamedTensors Graph::run(Place place, const NamedTensors& given) const {
  EngineMachine machine(*place, upload(place, given));
  execute(*this, machine);
  NamedTensors named;
  for (const Id value : results()) named.emplace(name_of(value), machine.tensor(value));
  return named;
}

}  // namespace lockstep
