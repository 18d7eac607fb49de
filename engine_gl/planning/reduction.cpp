#include "engine_gl/planning/reduction.h"

#include "common/base/numeric.h"
#include "engine_gl/memory/layout.h"

namespace lockstep::gl {
namespace {

/// Neighbouring axes of the grid of texels that are treated as one.
struct Run {
  std::int64_t extent;
  bool reduced;
  std::array<bool, 4> real_lanes = ReducePass{}.real_lanes;

  bool is_whole() const { return real_lanes == ReducePass{}.real_lanes; }
};

/// Innermost first. A reduced axis that ends in padding stays a run of its own, since a pass
/// masks only the last texel of its run.
std::vector<Run> runs_of(const Shape& shape, AxisSet axes) {
  std::vector<Run> runs;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const bool columns = axis == shape.rank() - 1;
    const bool packed = axis >= shape.rank() - 2;
    Run run{packed ? ceil_div(shape[axis], 2) : shape[axis], axes[axis]};
    if (run.extent == 1) continue;
    if (run.reduced && packed && shape[axis] % 2 == 1) {
      run.real_lanes = {true, !columns, columns, false};
    }
    if (!runs.empty() && runs.back().reduced == run.reduced && runs.back().is_whole() &&
        run.is_whole()) {
      runs.back().extent *= run.extent;
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

}  // namespace

ReducePlan plan_reduction(const Shape& shape, AxisSet axes, std::int64_t window) {
  const int rank = shape.rank();
  ReducePlan plan{.fold_rows = rank >= 2 && axes[rank - 2] && shape[-2] > 1,
                  .fold_columns = rank >= 1 && axes[rank - 1] && shape[-1] > 1};
  std::int64_t texels = Packing(shape).texels();
  std::int64_t inner = 1;
  for (Run run : runs_of(shape, axes)) {
    while (run.reduced && run.extent > 1) {
      const std::int64_t windows = ceil_div(run.extent, window);
      texels = texels / run.extent * windows;
      plan.passes.push_back({run.extent, inner, texels, run.real_lanes});
      run = {windows, true};
    }
    inner *= run.extent;
  }
  if (plan.passes.empty() && (plan.fold_rows || plan.fold_columns)) {
    plan.passes.push_back({.result_texels = texels});
  }
  return plan;
}

}  // namespace lockstep::gl
