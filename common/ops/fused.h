#pragma once

// The bias, slope and activation that matmul and the convolutions share.

#include <lockstep/op.h>
#include <lockstep/options.h>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/ops/axes.h"

namespace lockstep {

constexpr int bias_operand = 2;
constexpr int slope_operand = 3;

/// The attribute `alpha`, with the default that depends on the activation.
float fused_alpha(const auto& options) {
  return to_float(options.alpha.value_or(options.activation == Activation::elu ? 1 : 0.2));
}

inline void check_fused(const OperandSpecs& operands, Activation activation, const Shape& result,
                        Layout layout = Layout::nhwc) {
  const auto given = [&](int index) { return index < std::ssize(operands) && operands[index]; };
  require(activation != Activation::prelu || given(slope_operand), "prelu needs a slope");
  for (const int index : {bias_operand, slope_operand}) {
    if (!given(index)) continue;
    const Shape& shape = operands[index]->shape;
    const bool along_channels = layout == Layout::nchw && shape.rank() == 1;
    require_broadcasts_to(index == bias_operand ? "the bias" : "the slope", shape,
                          along_channels ? Shape{result[-3]} : result);
  }
}

}  // namespace lockstep
