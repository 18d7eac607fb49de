#pragma once

// Several ops as one kernel. Only compiling makes these, so the op table lacks them.

#include "common/ops/fused.h"

namespace lockstep {

/// `matmul(a, dequantise(words, scales, zeros))`, with the second operand transposed. Its operands
/// are those of the matmul, with the words as the second, and then the scales and the zeros.
struct QuantisedMatmul {
  static constexpr int scales_operand = slope_operand + 1;
  static constexpr int zeros_operand = scales_operand + 1;

  static const Op& op() {
    static const Op row{"quantised_matmul"};
    return row;
  }

  MatmulOptions matmul;
  DequantiseOptions weights;
};

/// `matmul(softmax(chain(matmul(queries, keys))), values)`, where the softmax is along the last
/// axis. All three operands have a rank of at least 2, and the values do not enlarge the batch.
struct Attention {
  static const Op& op() {
    static const Op row{"attention"};
    return row;
  }

  bool transposes_keys = false;
};

}  // namespace lockstep
