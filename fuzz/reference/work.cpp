#include "common/base/text.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

void check_work(const Graph& graph, const OpEntries& entries) {
  // The reference computes about 10^8 terms a second.
  constexpr double max_work = 0x1p36;
  double work = 0;
  for (const Graph::Step& step : graph.steps()) {
    if (!step.options.has_value()) continue;
    const OperandSpecs operands = graph.specs_of(step.operands);
    double read = 0;
    for (const auto& operand : operands)
      read += operand ? static_cast<double>(operand->shape.elements()) : 0;
    work +=
        std::max(read, static_cast<double>(graph.spec_of(step.result).shape.elements()) *
                           static_cast<double>(entries.at(step.op).terms(operands, step.options)));
    require(work <= max_work,
            "step {}: the steps so far have {:.3g} terms, above a case's limit of {:.3g}",
            graph.maker_of(step.result), work, max_work);
  }
}

}  // namespace lockstep::fuzz
