#include "common/base/numeric.h"
#include "common/onnx/lowerings/lowerings.h"
#include "common/ops/axes.h"

namespace lockstep::lowering {
namespace {

Dims needed(const Site& n, std::string_view name, std::size_t position) {
  const std::optional<Dims> given = n.integers_from(name, position);
  if (!given) throw InvalidArgument(fmt::format("it lacks its {}", name));
  return *given;
}

Wire lower_reshape(const Site& n) {
  Dims shape = needed(n, "shape", 1);
  for (int axis = 0; axis < std::ssize(shape) && !n.flag("allowzero"); ++axis) {
    if (shape[axis] == 0) shape[axis] = n[0].size(axis);
  }
  return reshaped(n[0], shape);
}

Wire lower_flatten(const Site& n) {
  const Shape shape = n[0].shape();
  const std::int64_t given = n.integer("axis", 1);
  const int axis = given == shape.rank() ? shape.rank() : n[0].resolved(given);
  return reshaped(n[0], {shape.elements(0, axis), shape.elements(axis, shape.rank())});
}

Wire lower_squeeze(const Site& n) {
  const Dims axes = n.integers_from("axes", 1).value_or(Dims());
  const AxisSet chosen = resolve_axes(axes, n[0].rank());
  Dims shape;
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    require(!chosen[axis] || n[0].size(axis) == 1, "axis {} is not of size 1", axis);
    if (axes.empty() ? n[0].size(axis) != 1 : !chosen[axis]) shape.push_back(n[0].size(axis));
  }
  return reshaped(n[0], shape);
}

Wire lower_unsqueeze(const Site& n) {
  const Dims axes = needed(n, "axes", 1);
  const int rank = Shape(Dims(n[0].rank() + axes.size(), 1)).rank();
  const AxisSet added = resolve_axes(axes, rank);
  Dims shape;
  for (int axis = 0, next = 0; axis < rank; ++axis)
    shape.push_back(added[axis] ? 1 : n[0].size(next++));
  return reshaped(n[0], shape);
}

Wire lower_slice(const Site& n) {
  const Wire& x = n[0];
  const Dims starts = needed(n, "starts", 1);
  const Dims ends = needed(n, "ends", 2);
  const std::optional<Dims> axes = n.integers_from("axes", 3);
  const Dims steps = n.integers_from("steps", 4).value_or(Dims(starts.size(), 1));
  require(ends.size() == starts.size() && steps.size() == starts.size() &&
              axes.value_or(starts).size() == starts.size(),
          "its starts, ends, axes and steps differ in length");
  SliceOptions cut{SliceBounds(x.rank()), SliceBounds(x.rank())};
  SliceBounds all_steps(x.rank());
  for (int i = 0; i < std::ssize(starts); ++i) {
    const int axis = x.resolved(axes ? (*axes)[i] : i);
    require(!cut.begin[axis], "it slices axis {} twice", axis);
    // Going backwards, ONNX holds a start before the first element at that element.
    cut.begin[axis] = std::max(starts[i], -x.size(axis));
    cut.end[axis] = ends[i];
    all_steps[axis] = steps[i];
  }
  cut.steps = all_steps;
  return x("slice", cut);
}

Results lower_split(const Site& n) {
  const std::int64_t axis = n.integer("axis", 0);
  const std::int64_t size = n[0].size(axis);
  const auto count = n.integer("num_outputs", static_cast<std::int64_t>(n.results));
  const std::optional<Dims> sizes = n.integers_from("split", 1);
  require(count > 0 && std::cmp_equal(count, n.results), "it has {} outputs for {} parts",
          n.results, count);
  Wires parts;
  std::int64_t first = 0;
  for (std::size_t i = 0; i < (sizes ? sizes->size() : n.results); ++i) {
    const std::int64_t length = sizes ? (*sizes)[i] : std::min(ceil_div(size, count), size - first);
    parts.push_back(part(n[0], axis, std::exchange(first, first + length), length));
  }
  require(!sizes || first == size, "its parts add up to {}, not {}", first, size);
  return parts;
}

/// Pads that wrap or reflect, any number of times.
Wire repeated(Wire x, const std::vector<Pair>& cells, bool reflects) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = cells[axis];
    const Pair added{std::max<std::int64_t>(before, 0), std::max<std::int64_t>(after, 0)};
    x = padded(x, axis, {before - added[0], after - added[1]});
    if (added == Pair{}) continue;
    const std::int64_t size = x.size(axis);
    require(size > 0, "an empty axis cannot be repeated");
    const std::int64_t period = reflects ? std::max<std::int64_t>(2 * size - 2, 1) : size;
    const Wire places = binary("mod", iota(x, size + added[0] + added[1]) - added[0], period);
    x = op("gather", {x, reflects ? binary("minimum", places, period - places) : places},
           AxisOptions{axis});
  }
  return x;
}

Wire padded_from_itself(const Wire& x, const std::vector<Pair>& cells, std::string_view mode) {
  if (mode == "edge") return padded(x, cells, PadMode::edge);
  const bool reflects_once =
      mode == "reflect" && std::ranges::all_of(last_axes(x, 0), [&](std::int64_t axis) {
        const auto [least, most] = std::ranges::minmax(cells[axis]);
        return most <= 0 || most < x.size(axis) + std::min<std::int64_t>(least, 0);
      });
  return reflects_once ? padded(x, cells, PadMode::reflect) : repeated(x, cells, mode == "reflect");
}

Wire lower_pad(const Site& n) {
  const Wire& x = n[0];
  const Dims pads = needed(n, "pads", 1);
  const Dims axes = n.integers_from("axes", 3).value_or(last_axes(x, 0));
  require(pads.size() == 2 * axes.size(), "it needs two pads for each of {} axes", axes.size());
  std::vector<Pair> cells(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i)
    cells[x.resolved(axes[i])] = {pads[i], pads[i + axes.size()]};
  const std::string_view mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant") {
    std::vector<Pair> cuts(x.rank());
    if (std::ranges::any_of(pads, [](std::int64_t pad) { return pad < 0; }) &&
        n.builder.reads_otherwise(Ambiguity::cut_before_padding)) {
      for (int axis = 0; axis < x.rank(); ++axis) {
        for (const int end : {0, 1})
          cells[axis][end] -= cuts[axis][end] = std::min<std::int64_t>(cells[axis][end], 0);
      }
    }
    return padded(padded_from_itself(x, cells, mode), cuts);
  }
  // A cut that goes past the axis takes cells from the pad at its other end.
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (const int end : {0, 1}) {
      const std::int64_t beyond = std::max<std::int64_t>(-cells[axis][end] - x.size(axis), 0);
      cells[axis][end] += beyond;
      cells[axis][1 - end] -= beyond;
    }
  }
  const bool has_value = !n.optional(2) || n[2].shape().elements() > 0;
  return padded(x, cells, PadMode::constant, has_value ? n.number_from("value", 2).value_or(0) : 0);
}

Wire lower_center_crop_pad(const Site& n) {
  const Dims sizes = integers_of(n[1]);
  const Dims axes = n.integers("axes", last_axes(n[0], 0));
  require(sizes.size() == axes.size(), "it needs a size for each of {} axes", axes.size());
  std::vector<Pair> cells(n[0].rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t change = sizes[i] - n[0].size(axes[i]);
    cells[n[0].resolved(axes[i])] = {change / 2, change - change / 2};
  }
  return padded(n[0], cells);
}

std::int64_t block_size(const Site& n) {
  const std::int64_t block = n.integer("blocksize");
  require(block > 0 && block < 1 << 15 && n[0].rank() == 4, "it needs an image and a block size");
  return block;
}

Wire lower_depth_to_space(const Site& n) {
  const Shape x = n[0].shape();
  const std::int64_t b = block_size(n);
  const std::int64_t depth = x[1] / (b * b);
  const Wire moved =
      n.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? permuted(reshaped(n[0], {x[0], b, b, depth, x[2], x[3]}), {0, 3, 4, 1, 5, 2})
          : permuted(reshaped(n[0], {x[0], depth, b, b, x[2], x[3]}), {0, 1, 4, 2, 5, 3});
  return reshaped(moved, {x[0], depth, x[2] * b, x[3] * b});
}

Wire lower_space_to_depth(const Site& n) {
  const Shape x = n[0].shape();
  const std::int64_t b = block_size(n);
  const Wire blocks = reshaped(n[0], {x[0], x[1], x[2] / b, b, x[3] / b, b});
  return reshaped(permuted(blocks, {0, 3, 5, 1, 2, 4}), {x[0], x[1] * b * b, x[2] / b, x[3] / b});
}

Wire lower_trilu(const Site& n) {
  const Wire& x = n[0];
  const Wire offsets = iota(x, x.size(-1)) - iota(x, x.size(-2), 0, 2);
  const Wire is_kept = binary(n.flag("upper", true) ? "greater_equal" : "less_equal", offsets,
                              n.optional(1) ? reshaped(n[1], {}) : offsets.like(0));
  return where(is_kept, x, x.like(0));
}

}  // namespace

void add_movement(Lowerings& table) {
  table["Reshape"] = lower_reshape;
  table["Flatten"] = lower_flatten;
  table["Squeeze"] = lower_squeeze;
  table["Unsqueeze"] = lower_unsqueeze;
  table["Transpose"] = [](const Site& n) {
    return n.has("perm") ? permuted(n[0], n.integers("perm"))
                         : n[0]("transpose", TransposeOptions{});
  };
  table["Slice"] = lower_slice;
  table["Split"] = lower_split;
  table["Concat"] = [](const Site& n) { return joined(n.operands, n.integer("axis")); };
  table["Pad"] = lower_pad;
  table["CenterCropPad"] = lower_center_crop_pad;
  table["Tile"] = [](const Site& n) { return n[0]("tile", TileOptions{integers_of(n[1])}); };
  table["Expand"] = [](const Site& n) {
    return expanded(n[0], broadcast(n[0].shape(), integers_of(n[1])));
  };
  table["DepthToSpace"] = lower_depth_to_space;
  table["SpaceToDepth"] = lower_space_to_depth;
  table["Trilu"] = lower_trilu;
}

}  // namespace lockstep::lowering
