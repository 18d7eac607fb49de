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

/// For an image [N, ..., C]: the mean of each group of channels over all pixels, given once for
/// each channel, as [N, 1..., C]. With a second operand of that shape, it is the mean of the
/// squared distances from that. An engine need not have it.
struct GroupMean {
  static const Op& op() {
    static const Op row{"group_mean"};
    return row;
  }

  std::int64_t groups = 1;
};

/// Engines have these only as part of a plan.
inline bool is_composite(const Op* op) {
  return op == &QuantisedMatmul::op() || op == &Attention::op() || op == &GroupMean::op();
}

}  // namespace lockstep
