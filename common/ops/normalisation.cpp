#include "common/ops/axes.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec like_the_first(const OperandSpecs& operands) {
  for (const auto& operand : operands) {
    if (operand) require_broadcasts_to("the operand", operand->shape, operands[0]->shape);
  }
  return *operands[0];
}

constexpr auto along_an_axis = [](const OperandSpecs& operands, const auto& options) {
  resolve_axis(options.axis, operands[0]->shape.rank());
  return like_the_first(operands);
};

}  // namespace

void add_normalisation_ops(OpTable& table) {
  const Parameter scale = optional_operand("scale");
  const Parameter offset = optional_operand("offset");
  table.add<SoftmaxOptions>("softmax", "exp(x) / sum(exp(x)) along an axis", {{"x"}}, floats(),
                            along_an_axis);
  table.add<SoftmaxOptions>("log_softmax", "x - logsumexp(x) along an axis", {{"x"}}, floats(),
                            along_an_axis);
  table.add<BatchNormOptions>("batch_norm",
                              "(x - mean) / sqrt(variance + epsilon) * scale + offset",
                              {{"x"}, {"mean"}, {"variance"}, scale, offset}, floats(),
                              [](const OperandSpecs& operands, const BatchNormOptions&) {
                                return like_the_first(operands);
                              });
  table.add<LayerNormOptions>(
      "layer_norm", "batch_norm with the mean and the biased variance of the axes from axis on",
      {{"x"}, scale, offset}, floats(), along_an_axis);
}

}  // namespace lockstep
