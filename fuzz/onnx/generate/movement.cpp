#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

Var transposed(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.chance(0.1) ? d.apply(op, {x}) : d.transposed(x, d.permutation(x.rank()));
}

/// Neighbours are joined or split, and ones come and go.
Dims regrouped_sizes(ModelBuilder& d, Dims shape) {
  for (int edits = d.weighted({1, 4, 3, 1}); edits > 0; --edits) {
    const auto at = shape.begin() + d.between(0, std::ssize(shape));
    const int way = d.weighted({4, 3, 2, 1});
    if (way == 0 && shape.end() - at >= 2) {
      at[1] *= *at;
      shape.erase(at);
    } else if (const std::int64_t factor = d.pick({2, 2, 3});
               way == 1 && at != shape.end() && *at % factor == 0 && shape.size() < 5) {
      *at /= factor;
      shape.insert(at + d.between(0, 1), factor);
    } else if (way == 2 && shape.size() < 5) {
      shape.insert(at, 1);
    } else if (way == 3) {
      d.shuffle(shape);
    }
  }
  return shape;
}

Var reshape_to_any(ModelBuilder& d, const std::string& op, const Var& x) {
  Dims shape = regrouped_sizes(d, x.dims());
  if (x.shape().elements() == 1 && d.chance(0.3)) shape.clear();
  const bool is_empty = x.shape().elements() == 0;
  require(!is_empty || d.opset() >= 14, "a size of 0 would be a copy");
  const bool allows_zero = is_empty || (d.opset() >= 14 && d.chance(0.1));
  for (int axis = 0; axis < std::min<int>(x.rank(), static_cast<int>(shape.size())) && !allows_zero;
       ++axis) {
    if (shape[axis] == x.size(axis) && d.chance(0.3)) shape[axis] = 0;
  }
  if (!shape.empty() && !is_empty && d.chance(0.4)) shape[d.between(0, std::ssize(shape) - 1)] = -1;
  NodeBuilder node = d.node(op, {x, d.list(shape)});
  return (allows_zero ? node.with("allowzero", 1) : node).add();
}

Var flattened(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.between(0, x.rank());
  return d.node(op, {x})
      .stating("axis", axis < x.rank() ? d.spelling(axis, x.rank()) : axis, 1)
      .add();
}

Var squeezed(ModelBuilder& d, const std::string& op, const Var& x) {
  if (d.chance(0.2)) return d.apply(op, {x});
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1 && d.chance(0.7)) axes.push_back(d.spelling(axis, x.rank()));
  }
  require(!axes.empty(), "it has no axis to drop");
  if (d.opset() >= 11) d.shuffle(axes);
  return d.node(op, {x}).list("axes", 1, 13, axes).add();
}

Var unsqueezed(ModelBuilder& d, const std::string& op, const Var& x) {
  const int count = d.pick({1, 1, 2});
  Dims axes = d.permutation(x.rank() + count);
  d.shuffle(axes);
  axes.resize(count);
  if (d.opset() < 11) std::ranges::sort(axes);
  for (std::int64_t& axis : axes) axis = d.spelling(axis, x.rank() + count);
  return d.node(op, {x}).list("axes", 1, 13, axes).add();
}

Var sliced(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool names_axes = d.chance(0.8);
  Dims axes = d.axes(x.rank());
  if (!names_axes) axes = in_order(x.rank());
  const bool has_steps = d.opset() >= 10 && d.coin();
  Dims starts;
  Dims ends;
  Dims steps;
  for (const std::int64_t axis : axes) {
    const std::int64_t size = x.size(axis);
    const std::int64_t step = steps.emplace_back(has_steps ? d.pick({1, 1, 2, 3, -1, -1, -2}) : 1);
    const bool is_whole = size == 0 || d.chance(0.3);
    const std::int64_t low = is_whole ? 0 : d.between(0, size - 1);
    const std::int64_t high = is_whole ? size : d.between(d.chance(0.03) ? low : low + 1, size);
    const auto written = [&](std::int64_t at) -> std::int64_t {
      if (at >= size) return d.pick<std::int64_t>({size, size + 3, INT32_MAX});
      if (at < 0) return d.pick<std::int64_t>({-size - 1, -size - 4, INT32_MIN});
      return d.chance(0.3) ? at - size : at;
    };
    starts.push_back(written(step > 0 ? low : high - 1));
    ends.push_back(written(step > 0 ? high : low - 1));
  }
  NodeBuilder node = d.node(op, {x});
  if (d.opset() < 10)
    return (names_axes ? node.with("axes", axes) : node)
        .with("starts", starts)
        .with("ends", ends)
        .add();
  const ElementType type = d.chance(0.1) ? ElementType::int32 : ElementType::int64;
  node.input(1, d.list(starts, type)).input(2, d.list(ends, type));
  if (names_axes) node.input(3, d.list(axes, type));
  return (has_steps ? node.input(4, d.list(steps, type)) : node).add();
}

Var split_up(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.axis(x.rank());
  const std::int64_t size = x.size(axis);
  const std::int64_t count = d.between(1, std::min<std::int64_t>(size, 4));
  NodeBuilder node = d.node(op, {x});
  node.stating("axis", axis, 0);
  if (d.coin()) {
    Dims sizes(count, 1);
    for (std::int64_t left = size - count; left > 0; --left) ++sizes[d.between(0, count - 1)];
    node.list("split", 1, 13, sizes);
  } else if (d.opset() >= 18) {
    require((count - 1) * ((size + count - 1) / count) < size, "a part would be empty");
    node.with("num_outputs", count);
  }
  const Vars parts = node.add_with(count);
  if (!d.chance(0.25)) return d.pick(parts);
  Vars again = parts;
  if (d.coin()) d.shuffle(again);
  return d.node("Concat", again).with("axis", d.chance(0.7) ? axis : d.axis(x.rank())).add();
}

Var concatenated(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.axis(x.rank());
  Vars parts{x};
  for (int left = d.weighted({1, 5, 2, 1}); left > 0; --left)
    parts.push_back(d.partner(
        x.type,
        d.coin() ? x.shape() : x.shape().with(x.resolved(axis), d.chance(0.05) ? 0 : d.size())));
  d.shuffle(parts);
  return d.node(op, parts).with("axis", axis).add();
}

Var padded_any_way(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::string mode = d.pick({"constant", "constant", "constant", "reflect", "edge",
                                   d.opset() >= 19 ? "wrap" : "constant"});
  const bool names_axes = d.opset() >= 18 && d.chance(0.3);
  Dims axes = d.axes(x.rank());
  if (!names_axes) axes = in_order(x.rank());
  const bool is_spatial = x.rank() > 2 && d.chance(0.7);
  const bool may_cut = d.chance(0.15);
  Dims pads;
  for (std::size_t i = 0; i < 2 * axes.size(); ++i) {
    const std::int64_t axis = axes[i % axes.size()];
    pads.push_back(is_spatial && x.resolved(axis) < 2
                       ? 0
                       : d.pick({0, 1, 1, 2, may_cut && x.size(axis) > 2 ? -1 : 0}));
    if (mode == "reflect") pads.back() = std::min(pads.back(), x.size(axis) - 1);
  }
  NodeBuilder node = d.node(op, {x});
  node.stating("mode", mode, "constant").list("pads", 1, 11, pads);
  if (mode == "constant" && d.coin()) {
    const double value = d.pick({0.0, 1.0, x.is_float() ? -1.5 : 1});
    d.opset() < 11 ? node.with("value", value) : node.input(2, d.scalar(x.type, value));
  }
  return (names_axes ? node.input(3, d.list(axes)) : node).add();
}

Var cropped_at_centre(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool names_axes = d.coin();
  const Dims axes = d.axes(x.rank());
  Dims sizes(names_axes ? axes.size() : x.dims().size());
  for (std::int64_t& size : sizes) size = d.size();
  NodeBuilder node = d.node(op, {x, d.list(sizes)});
  return (names_axes ? node.with("axes", axes) : node).add();
}

Var tiled(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.apply(op, {x, d.list(collect<std::int64_t>(x.dims(), [&](std::int64_t) {
                        return d.pick({1, 1, 1, 2, 3});
                      }))});
}

Var expanded_any_way(ModelBuilder& d, const std::string& op, const Var& x) {
  Dims shape = d.shape_around(x.dims());
  if (d.coin())
    shape = collect<std::int64_t>(x.dims(), [&](std::int64_t size) {
      return size == 1 ? d.between(1, 3) : d.pick<std::int64_t>({size, size, 1});
    });
  return d.apply(op, {x, d.list(shape)});
}

Var blocks_moved(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t block = d.pick({1, 2, 2, 2, 3});
  Dims shape = x.dims();
  const bool deepens = op == "SpaceToDepth";
  for (const int axis : deepens ? std::vector{2, 3} : std::vector{1}) {
    const std::int64_t unit = deepens ? block : block * block;
    if (shape[axis] % unit != 0) shape[axis] = unit * d.between(1, 2);
  }
  NodeBuilder node = d.node(op, {shape == x.dims() ? x : d.data(x.type, shape)});
  if (!deepens) node.maybe("mode", {"DCR", "CRD"}, 11);
  return node.with("blocksize", block).add();
}

Var triangle(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node = d.node(op, {x});
  if (d.chance(0.7)) node.input(1, d.scalar(ElementType::int64, d.pick({0, 1, -1, 2, -3, 7})));
  return node.flag("upper").add();
}

}  // namespace

void add_movement_recipes(Recipes& all) {
  using enum OpCategory;
  all.add({"Transpose"}, transpose, transposed, any_type, {1, 5}, 7).or_empty();
  all.add({"DepthToSpace", "SpaceToDepth"}, transpose, blocks_moved, any_type, {4, 4});
  all.add({"Reshape"}, reshape, reshape_to_any, any_type, {0, 5}, 4).or_empty();
  all.add({"Flatten"}, reshape, flattened, {1, 1, 9, 9, 9}, {1, 5}, 1.5).or_empty();
  all.add({"Squeeze"}, reshape, squeezed, any_type, {1, 5}, 2).or_empty();
  all.add({"Unsqueeze"}, reshape, unsqueezed, any_type, {0, 4}, 2).or_empty();
  all.add({"Expand"}, reshape, expanded_any_way, any_type, {0, 5}, 1.5).since(8).or_empty();
  all.add({"Tile"}, cut, tiled, any_type, {1, 5}).or_empty();
  all.add({"Slice"}, cut, sliced, any_type, {1, 5}, 4).or_empty();
  all.add({"Split"}, cut, split_up, any_type, {1, 5}, 2);
  all.add({"Concat"}, cut, concatenated, any_type, {1, 5}, 3).or_empty();
  all.add({"Pad"}, cut, padded_any_way, {1, 1, 11, 11, 13}, {1, 5}, 4);
  all.add({"CenterCropPad"}, cut, cropped_at_centre, numbers, {1, 4}, 0.4).since(18);
  all.add({"Trilu"}, other, triangle, any_type, {2, 5}, 0.6).since(14);
}

}  // namespace lockstep::fuzz::onnx_models
