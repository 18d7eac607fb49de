#include "fuzz/outside/traits.h"

#include <algorithm>

#include "fuzz/outside/declaration.h"

namespace lockstep::fuzz {

PathCounts traits_of(const Step& step, const Dict& attributes, const Case& program,
                     const Analysis& analysis, const std::vector<Threshold>& thresholds) {
  PathCounts traits;
  const auto note = [&](bool holds, std::string_view trait) {
    if (holds) traits["with." + std::string(trait)] = 1;
  };
  const Op& op = builtin_ops().at(step.op);
  const OperandSpecs operands = analysis.operands_of(step);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]) continue;
    const Shape& shape = operands[i]->shape;
    const Parameter& parameter = op.parameter_at(i);
    note(shape.elements() == 0, "empty");
    note(shape.rank() > 4, "high_rank");
    note(!parameter.dtype && operands[i]->dtype != op.dtypes.front(), name_of(operands[i]->dtype));
    note(parameter.count == Parameter::Count::optional, parameter.name);
    const auto took_it = [&](const Step& earlier) {
      return std::ranges::count(earlier.in, step.in[i]) > 0;
    };
    note(std::ranges::count(program.inputs, step.in[i], &Input::name) == 0, "computed");
    note(std::any_of(program.steps.data(), &step, took_it), "reused");
    for (const auto& [name, size] : thresholds)
      note(std::ranges::any_of(shape, [size = size](std::int64_t each) { return each > size; }),
           name);
  }
  note(analysis.specs.at(step.out).shape.elements() == 0, "empty");
  for (const auto& [name, value] : attributes) note(true, name);
  for (const auto& [name, value] : program.config)
    note(name.starts_with(outside_setting_prefix), name);
  return traits;
}

}  // namespace lockstep::fuzz
