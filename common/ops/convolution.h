#pragma once

#include "common/ops/window.h"

namespace lockstep {

struct ConvGeometry {
  /// `filter` is [KH, KW, C / groups, O]. Throws InvalidArgument with the rule that is broken.
  ConvGeometry(const Shape& x, const Shape& filter, const Conv2dOptions& options);

  Image result() const { return window.output(outputs); }
  std::int64_t group_inputs() const { return window.image.channels / groups; }
  std::int64_t group_outputs() const { return outputs / groups; }
  /// The terms in each element of the result.
  std::int64_t depth() const { return window.taps() * group_inputs(); }
  /// Whether it is just the matmul [N*H*W, C] x [C, O].
  bool is_pointwise() const {
    return groups == 1 && window.rows.is_identity() && window.columns.is_identity();
  }

  Window window;
  std::int64_t groups;
  std::int64_t outputs;
};

}  // namespace lockstep
