#include "common/ops/movement.h"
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

  workspace.paths().took("move.strided");
  Launch launch(workspace, "strided");
  launch.moved_input("x", x).uniform("u_origin", start[0], start[1], start[2]);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    launch.uniform("u_step" + std::to_string(i), steps[i][0], steps[i][1], steps[i][2]);
  }
  Packed result = launch.move(sizes);
  const Packing part(result.shape);
  const bool keeps_blocks = start[1] % 2 == 0 && (part.rows == 1 || steps[4] == Offset{0, 1, 0}) &&
                            start[2] % 2 == 0 && (part.columns == 1 || steps[5] == Offset{0, 0, 1});
  if (keeps_blocks && part.batch == 1) workspace.note_cut(result, {x, start, result.shape});
  return result;
}

template <class Options>
Packed stretched(Workspace& workspace, const Args& args) {
  std::vector<Walk> walks;
  Dims origin;
  for (const auto& [first, step, count] : stretches_of(args[0].shape, args.options<Options>())) {
    walks.push_back({count, static_cast<int>(walks.size()), step});
    origin.push_back(first);
  }
  const bool whole =
      args.result.shape == args[0].shape && std::ranges::count(origin, 0) == std::ssize(origin);
  return whole ? args[0] : move_strided(workspace, args[0], walks, origin);
}

Packed broadcast_to(Workspace& workspace, const Args& args) {
  const Shape& shape = args.result.shape;
  const Packed x = args[0].as(args[0].shape.padded_to(shape.rank()));
  std::vector<Walk> walks(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    walks[axis] = {shape[axis], axis, x.shape[axis] == 1 ? 0 : 1};
  }
  return x.shape == shape ? x : move_strided(workspace, x, walks);
}

/// `mode` is one of kernels/extend.glsl, and `before` has an entry for each axis, or none.
Packed extend(Workspace& workspace, const Packed& x, const Shape& shape, int mode, Dims before = {},
              double value = 0) {
  if (!x.storage) return fill(workspace, {shape, x.dtype}, value, Role::result);
  before.insert(before.begin(), Shape::max_rank - before.size(), 0);
  workspace.paths().took("move.extend");
  return Launch(workspace, "extend")
      .moved_input("x", x)
      .uniform4("u_outer_sizes", x.shape.padded_to(Shape::max_rank))
      .uniform4("u_outer_before", before)
      .uniform("u_inner_before", before[4], before[5])
      .uniform("u_mode", mode)
      .uniform("u_value", lane_bits(value, x.dtype, is_half(x)))
      .move(shape);
}

Packed pad(Workspace& workspace, const Args& args) {
  const auto& options = args.options<PadOptions>();
  Dims before;
  for (const Pair& cells : options.paddings) before.push_back(cells[0]);
  return extend(workspace, args[0], args.result.shape, static_cast<int>(options.mode), before,
                options.value);
}

Packed tile(Workspace& workspace, const Args& args) {
  constexpr int repeat = enum_names(PadMode{}).size();
  return extend(workspace, args[0], args.result.shape, repeat);
}

Packed concat(Workspace& workspace, const Args& args) {
  std::vector<Packed> parts = args.all();
  std::erase_if(parts, [](const Packed& part) { return !part.storage; });
  // Bits are moved, so all must be held alike.
  for (Packed& part : parts) part = as_result(workspace, part);
  return join_parts(workspace, parts,
                    resolve_axis(args.options<AxisOptions>().axis, args.result.shape.rank()));
}

}  // namespace

Packed fill(Workspace& workspace, const TensorSpec& spec, double value, Role role) {
  workspace.paths().took("fill");
  Packed result = workspace.allocate(spec, workspace.wants_half(spec.dtype, role));
  Launch(workspace, "fill")
      .uniform("u_value", lane_bits(value, spec.dtype, is_half(result)))
      .write_bits(result);
  return result;
}

Packed reshape(Workspace& workspace, const Packed& x, const Shape& shape) {
  const bool forced = workspace.settings().reshape_path == ReshapePath::repack && x.storage;
  const bool free = same_packing(x.shape, shape) && !forced;
  workspace.paths().took(free ? Path("reshape.free") : Path("reshape.repack"));
  if (free) return x.as(shape);
  if (Constant* constant = workspace.packable(x)) {
    workspace.paths().took("weights.reshaped");
    return constant->reshaped(shape);
  }
  return Launch(workspace, "repack").moved_input("x", x).move(shape);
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
  const int rank = x.shape.rank();
  if (permutation[rank - 2] == rank - 1 && permutation[rank - 1] == rank - 2 &&
      std::is_sorted(permutation.begin(), permutation.end() - 2)) {
    workspace.paths().took("move.transpose");
    return Launch(workspace, "transpose").moved_input("x", x).move(permuted(x.shape, permutation));
  }
  return move_strided(workspace, x, walks);
}

Packed rows_of(Workspace& workspace, const Packed& x, std::int64_t first, std::int64_t count) {
  std::vector<Walk> walks(x.shape.rank());
  for (int axis = 0; axis < x.shape.rank(); ++axis) walks[axis] = {x.shape[axis], axis};
  Dims origin(walks.size());
  origin.end()[-2] = first;
  walks.end()[-2].size = count;
  return move_strided(workspace, x, walks, origin);
}

// A few parts at a time, in a tree, so that any number works with a few samplers.
Packed join_parts(Workspace& workspace, std::span<const Packed> parts, int axis) {
  if (parts.size() == 1) return parts.front();
  constexpr std::array<const char*, concat_fan_in> names{"a", "b", "c", "d"};
  workspace.paths().took(parts.size() > names.size() ? Path("concat.tree") : Path("concat.single"));
  const std::size_t share = ceil_div(std::ssize(parts), names.size());
  Launch launch = axis_launch(workspace, "concat", axis, parts.front().shape.rank());
  Packed last;
  Dims starts{0};
  for (const char* name : names) {
    const std::span<const Packed> group = parts.first(std::min(share, parts.size()));
    parts = parts.subspan(group.size());
    if (!group.empty()) last = join_parts(workspace, group, axis);
    launch.moved_input(name, last);
    starts.push_back(starts.back() + (group.empty() ? 0 : last.shape[axis]));
  }
  return launch.uniform4("u_starts", starts).move(last.shape.with(axis, starts.back()));
}

void add_movement_kernels(Kernels& kernels) {
  kernels["reshape"] = [](Workspace& workspace, const Args& args) {
    return reshape(workspace, args[0], args.result.shape);
  };
  kernels["transpose"] = [](Workspace& workspace, const Args& args) {
    const auto& perm = args.options<TransposeOptions>().perm;
    return transpose(workspace, args[0], resolve_permutation(perm, args.result.shape.rank()));
  };
  kernels["slice"] = stretched<SliceOptions>;
  kernels["reverse"] = stretched<ReverseOptions>;
  kernels["broadcast_to"] = broadcast_to;
  kernels["pad"] = pad;
  kernels["tile"] = tile;
  kernels["concat"] = concat;
}

}  // namespace lockstep::gl
