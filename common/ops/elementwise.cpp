#include "common/ops/axes.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec broadcast_all(const OperandSpecs& operands) {
  TensorSpec result = *operands.back();
  for (const auto& operand : operands) result.shape = broadcast(operand->shape, result.shape);
  return result;
}

template <class Options = NoOptions>
Op lanewise(std::string_view name, std::string_view summary,
            const std::vector<Parameter>& parameters, const std::vector<DType>& dtypes) {
  return define_op<Options>(
      name, summary, parameters, dtypes,
      [](const OperandSpecs& operands, const Options&) { return broadcast_all(operands); });
}

}  // namespace

void add_elementwise_ops(OpTable& table) {
  const auto unary = [&](const char* name, const char* summary,
                         const std::vector<DType>& dtypes = floats()) {
    table.add(lanewise(name, summary, {{"x"}}, dtypes));
  };
  const auto binary = [&](const char* name, const char* summary,
                          const std::vector<DType>& dtypes = floats()) {
    table.add(lanewise(name, summary, {{"a"}, {"b"}}, dtypes));
  };

  unary("exp", "e to the power x");
  unary("log", "Natural logarithm");
  unary("relu", "max(x, 0)");

  binary("add", "a + b", numbers());
  binary("sub", "a - b", numbers());
  binary("mul", "a * b", numbers());
  binary("div", "a / b");
}

}  // namespace lockstep
