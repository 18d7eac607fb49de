#pragma once

#include "common/ops/axes.h"

namespace lockstep::gl {

/// One draw of kernels/reduce.glsl: texels [outer, length, inner] become [outer, windows, inner].
struct ReducePass {
  std::int64_t length = 1;
  std::int64_t inner = 1;
  std::int64_t result_texels = 1;
  /// Which lanes of the last texel along the middle axis are not padding.
  std::array<bool, 4> real_lanes{true, true, true, true};
};

struct ReducePlan {
  /// None if every reduced axis has size 1.
  std::vector<ReducePass> passes;
  /// What the last pass must combine within each texel.
  bool fold_rows = false;
  bool fold_columns = false;
};

/// Passes that leave `shape`, which has elements, packed with a 1 in the place of each axis.
ReducePlan plan_reduction(const Shape& shape, AxisSet axes, std::int64_t window);

}  // namespace lockstep::gl
