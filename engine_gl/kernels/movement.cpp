#include <algorithm>

#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

/// One axis of a strided move: each step along it is `step` steps along the source's `axis`.
struct Walk {
  std::int64_t size;
  int axis;
  std::int64_t step = 1;
};

/// `origin` holds the source coordinates of the first element; it may be empty for all zeros.
Packed move_strided(Workspace& workspace, const Packed& x, const std::vector<Walk>& walks,
                    const Dims& origin = {}) {
  using Offset = std::array<std::int64_t, 3>;  // Batch, row and column.
  const int rank = x.shape.rank();
  const auto advance = [&](Offset& offset, int axis, std::int64_t steps) {
    if (axis < rank - 2) steps *= x.shape.elements(axis + 1, rank - 2);
    offset.at(std::max(axis - rank + 3, 0)) += steps;
  };

  Offset start{};
  for (int axis = 0; axis < std::ssize(origin); ++axis) advance(start, axis, origin[axis]);
  std::array<Offset, Shape::max_rank> steps{};
  Dims sizes;
  for (const Walk& walk : walks) {
    const std::size_t padded_axis = Shape::max_rank - walks.size() + sizes.size();
    if (walk.size > 1 && walk.step != 0) advance(steps.at(padded_axis), walk.axis, walk.step);
    sizes.push_back(walk.size);
  }

  workspace.paths().took(Path::move_strided);
  Launch launch(workspace, "strided");
  launch.moved_input("x", x).uniform("u_origin", start[0], start[1], start[2]);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    launch.uniform("u_step" + std::to_string(i), steps[i][0], steps[i][1], steps[i][2]);
  }
  return launch.move(sizes);
}

}  // namespace

Packed fill(Workspace& workspace, const TensorSpec& spec, double value, Role role) {
  workspace.paths().took(Path::fill);
  Packed result = workspace.allocate(spec, workspace.wants_half(spec.dtype, role));
  Launch(workspace, "fill")
      .uniform("u_value", lane_bits(value, spec.dtype, is_half(result)))
      .write_bits(result);
  return result;
}

Packed reshape(Workspace& workspace, const Packed& x, const Shape& shape) {
  const bool forced = workspace.settings().reshape_path == ReshapePath::repack && x.storage;
  const bool free = same_packing(x.shape, shape) && !forced;
  workspace.paths().took(free ? Path::reshape_free : Path::reshape_repack);
  return free ? x.as(shape) : Launch(workspace, "repack").moved_input("x", x).move(shape);
}

Packed transpose(Workspace& workspace, const Packed& x, const Dims& permutation) {
  std::vector<Walk> walks;
  Dims long_axes;
  for (const std::int64_t axis : permutation) {
    walks.push_back({x.shape[axis], static_cast<int>(axis)});
    if (x.shape[axis] != 1) long_axes.push_back(axis);
  }
  // Moving only axes of size 1 leaves the elements in their order.
  if (!x.storage || std::ranges::is_sorted(long_axes)) {
    return reshape(workspace, x, permuted(x.shape, permutation));
  }
  return move_strided(workspace, x, walks);
}

void add_movement_kernels(Kernels& kernels) {
  kernels["reshape"] = [](Workspace& workspace, const Args& args) {
    return reshape(workspace, args[0], args.result.shape);
  };
  kernels["transpose"] = [](Workspace& workspace, const Args& args) {
    const auto& perm = args.options<TransposeOptions>().perm;
    return transpose(workspace, args[0], resolve_permutation(perm, args.result.shape.rank()));
  };
}

}  // namespace lockstep::gl
