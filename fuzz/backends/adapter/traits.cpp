#include <algorithm>

#include "fuzz/backends/adapter/declaration.h"
#include "fuzz/backends/adapter/op_adapter.h"

namespace lockstep::fuzz {

PathCounts traits_of(const Case& test_case, const Step& step, const Dict& attributes, bool reuses,
                     const std::vector<Threshold>& thresholds) {
  PathCounts traits;
  const auto note = [&](bool holds, std::string_view trait) {
    if (holds) traits["with." + std::string(trait)] = 1;
  };
  const Graph& graph = test_case.graph;
  const Op& op = *step.row;
  const OperandSpecs operands = graph.specs_of(step.operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]) continue;
    const Shape& shape = operands[i]->shape;
    const Parameter& parameter = op.parameter_at(i);
    note(shape.elements() == 0, "empty");
    note(shape.rank() > 4, "high_rank");
    note(!parameter.dtype && operands[i]->dtype != op.dtypes.front(), name_of(operands[i]->dtype));
    note(parameter.count == Parameter::Count::optional, parameter.name);
    note(graph.maker_of(step.operands[i]) > 0, "computed");
    for (const auto& [name, size] : thresholds)
      note(std::ranges::any_of(shape, [size = size](std::int64_t each) { return each > size; }),
           name);
  }
  note(reuses, "reused");
  note(graph.spec_of(step.result).shape.elements() == 0, "empty");
  for (const auto& [name, value] : attributes) note(true, name);
  for (const auto& [name, value] : test_case.settings)
    note(name.starts_with(outside_setting_prefix), name);
  return traits;
}

}  // namespace lockstep::fuzz
