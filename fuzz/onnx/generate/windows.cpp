// Convolutions, pools and resizing.

#include <numeric>

#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

/// One choice for each spatial axis, and often the same.
Dims for_each_side(ModelBuilder& d, const Var& x, const Dims& choices) {
  Dims chosen(x.rank() - 2, d.pick(choices));
  if (d.chance(0.4)) std::ranges::generate(chosen, [&] { return d.pick(choices); });
  return chosen;
}

Dims taps_for(ModelBuilder& d, const Var& x) {
  Dims taps = for_each_side(d, x, {1, 1, 2, 2, 3, 3, 3, 4, 5});
  const bool may_exceed = d.chance(0.2);
  for (int axis = 2; axis < x.rank(); ++axis)
    taps[axis - 2] = std::min(taps[axis - 2], x.size(axis) + (may_exceed ? 2 : 0));
  return taps;
}

void add_sliding(ModelBuilder& d, NodeBuilder& node, const Var& x, const Dims& taps,
                 bool may_dilate) {
  node.stating("strides", for_each_side(d, x, {1, 1, 1, 2, 2, 3}), 1);
  if (may_dilate) node.stating("dilations", for_each_side(d, x, {1, 1, 1, 1, 2}), 1);
  if (d.chance(0.3)) {
    node.with("auto_pad", d.pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
    return;
  }
  const int way = d.weighted({3, 3, 3});
  Dims pads;
  for (std::size_t i = 0; i < 2 * taps.size(); ++i) {
    const std::int64_t span = taps[i % taps.size()];
    pads.push_back(way == 0 ? 0 : way == 1 ? span / 2 : d.between(0, span - 1));
  }
  node.stating("pads", pads, 0);
  if (d.chance(0.1)) node.with("auto_pad", "NOTSET");
}

Var convolved(ModelBuilder& d, const std::string& op, const Var& x) {
  const Filter filter(d, x);
  NodeBuilder node = d.node(op, {x, d.weights(x.type, filter.shape)});
  if (d.chance(0.6)) node.input(2, d.weights(x.type, {filter.shape[0]}));
  return filter.state(node).add();
}

Var transposed_convolution(ModelBuilder& d, const std::string& op, const Var& x) {
  const Filter filter(d, x);
  Dims shape = filter.shape;
  const std::int64_t channels = std::exchange(shape[0], x.size(1));
  shape[1] = channels / filter.groups;
  const Dims taps(shape.begin() + 2, shape.end());
  NodeBuilder node = d.node(op, {x, d.weights(x.type, shape)});
  if (d.coin()) node.input(2, d.weights(x.type, {channels}));
  const Dims strides = for_each_side(d, x, {1, 2, 2, 3});
  const Dims dilations = for_each_side(d, x, {1, 1, 1, 2});
  const Dims extra = collect<std::int64_t>(
      strides, [&](std::int64_t stride) { return d.chance(0.25) ? d.between(0, stride - 1) : 0; });
  node.stating("strides", strides, 1)
      .stating("dilations", dilations, 1)
      .stating("output_padding", extra, 0)
      .stating("group", filter.groups, 1);
  if (d.coin()) node.with("kernel_shape", taps);

  Dims pads;
  Dims sizes;
  for (std::size_t i = 0; i < 2 * taps.size(); ++i) {
    const std::size_t axis = i % taps.size();
    const std::int64_t span = (taps[axis] - 1) * dilations[axis] + 1 + extra[axis];
    pads.push_back(d.between(0, taps[axis] / 2));
    if (i == axis)
      sizes.push_back((x.size(static_cast<int>(axis) + 2) - 1) * strides[axis] + span -
                      d.between(0, taps[axis] - 1));
  }
  const int way = d.weighted({3, 3, 2, 1});
  if (way == 1) node.with("pads", pads);
  if (way == 2) node.with("auto_pad", d.pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  if (way == 3) node.with("output_shape", sizes);
  Var result = node.add();
  require(result.shape().elements() > 0, "it cuts all away");
  return result;
}

Var global_pool(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node = d.node(op, {x});
  return (op == "GlobalLpPool" ? node.maybe("p", {1, 2, 3}) : node).add();
}

Var unpooled(ModelBuilder& d, const std::string& op, const Var& x) {
  const Dims taps = for_each_side(d, x, {1, 2, 2, 3});
  const Vars pooled =
      d.node("MaxPool", {x}).with("kernel_shape", taps).with("strides", taps).add_with(2);
  NodeBuilder node = d.node(op, pooled);
  bool fits = true;
  for (int axis = 2; axis < x.rank(); ++axis) fits &= x.size(axis) % taps[axis - 2] == 0;
  require(fits, "ONNX does not say what the indices count then");
  if (d.coin()) node.input(2, d.list(x.dims()));
  return node.with("kernel_shape", taps).with("strides", taps).add();
}

Var resized(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t opset = d.opset();
  const std::string mode =
      !x.is_float()
          ? "nearest"
          : d.pick({"nearest", "nearest", "linear", "linear", opset >= 11 ? "cubic" : "linear"});
  const int first = x.rank() > 2 && d.chance(0.9) ? 2 : 0;
  const bool names_axes = opset >= 18 && d.chance(0.25);
  const bool by_sizes = opset >= 11 && d.coin();
  const double usual = d.pick({2.0, 2.0, 0.5, 1.5, 3.0, 1.0, 0.75, 1.25});
  Dims axes;
  std::vector<double> scales;
  Dims sizes;
  for (int axis = names_axes ? first : 0; axis < x.rank(); ++axis) {
    double scale = axis < first ? 1 : d.chance(0.7) ? usual : d.pick({1.0, 2.0, 0.5, 2.5});
    if (scale * static_cast<double>(x.size(axis)) < 1 || (op == "Upsample" && scale < 1)) scale = 1;
    axes.push_back(d.spelling(axis, x.rank()));
    scales.push_back(scale);
    sizes.push_back(axis >= first && d.chance(0.3)
                        ? d.size()
                        : static_cast<std::int64_t>(scale * static_cast<double>(x.size(axis))));
  }
  NodeBuilder node = d.node(op, {x});
  node.stating("mode", mode, "nearest");
  const auto floats_of = [&](const std::vector<double>& values) {
    return d.parameter(ElementType::float32, {std::ssize(values)}, values);
  };
  if (opset < 11)
    return (opset < 9 ? node.with("scales", Value::list_of(scales))
                      : node.input(1, floats_of(scales)))
        .add();

  const std::string rule =
      d.pick({"half_pixel", "half_pixel", "asymmetric", "asymmetric", "align_corners",
              "pytorch_half_pixel", by_sizes ? "tf_crop_and_resize" : "half_pixel",
              opset >= 19 ? "half_pixel_symmetric" : "align_corners"});
  std::vector<double> region;
  for (std::size_t i = 0; i < 2 * axes.size() && rule == "tf_crop_and_resize"; ++i) {
    const bool is_end = i >= axes.size();
    region.push_back((is_end ? 1 : 0) +
                     (x.resolved(axes[i % axes.size()]) < first ? 0 : d.pick({0.0, 0.25, -0.25})));
  }
  if (!region.empty()) node.maybe("extrapolation_value", {0, 7});
  // Before opset 13, an input that is not used is empty, and not left out.
  if (!region.empty() || opset < 13) node.input(1, floats_of(region));
  if (!by_sizes || opset < 13) node.input(2, floats_of(by_sizes ? std::vector<double>() : scales));
  if (by_sizes) node.input(3, d.list(sizes));
  if (names_axes) node.with("axes", axes);
  if (names_axes && by_sizes && region.empty())
    node.maybe("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (mode == "nearest")
    node.maybe("nearest_mode",
               {"round_prefer_floor", "round_prefer_ceil", "floor", "floor", "ceil"});
  if (mode == "cubic") node.maybe("cubic_coeff_a", {-0.5, -0.75}).flag("exclude_outside");
  if (mode != "nearest" && d.chance(0.3)) node.flag("antialias", 18);
  Var result = node.stating("coordinate_transformation_mode", rule, "half_pixel").add();
  require(result.shape().elements() > 0, "it leaves nothing");
  return result;
}

}  // namespace

Filter::Filter(ModelBuilder& on, const Var& image)
    : model(on),
      x(image),
      groups(model.pick<std::int64_t>({1, 1, 1, x.size(1), std::gcd(x.size(1), 2)})) {
  const std::int64_t each = groups > 2          ? model.pick({1, 1, 2})
                            : model.chance(0.3) ? x.size(1) / groups
                                                : model.channels();
  shape = {each * groups, x.size(1) / groups};
  for (const std::int64_t taps : taps_for(model, x)) shape.push_back(taps);
  limit_work(x.shape().elements() / x.size(1), Shape(shape).elements());
}

NodeBuilder& Filter::state(NodeBuilder& node) const {
  const Dims taps(shape.begin() + 2, shape.end());
  add_sliding(model, node, x, taps, true);
  return (model.chance(0.7) ? node.with("kernel_shape", taps) : node).stating("group", groups, 1);
}

Var add_pool(ModelBuilder& d, const std::string& op, const Var& x) {
  const Dims taps = taps_for(d, x);
  NodeBuilder node = d.node(op, {x});
  add_sliding(d, node.with("kernel_shape", taps), x, taps,
              d.opset() >= (op == "MaxPool"  ? 10
                            : op == "LpPool" ? 18
                                             : 19));
  if (d.coin()) node.flag("ceil_mode", op == "LpPool" ? 18 : 10);
  if (op == "AveragePool") node.flag("count_include_pad");
  if (op == "LpPool") node.maybe("p", {1, 2, 3});
  const bool gives_places = op == "MaxPool" && d.opset() >= 8 && x.rank() < 5 && d.chance(0.12);
  if (gives_places) node.flag("storage_order");
  return node.add_with(gives_places ? 2 : 1)[0];
}

void add_window_recipes(Recipes& all) {
  using enum OpCategory;
  all.add({"Conv"}, convolution, convolved, floats, {3, 5}, 8);
  all.add({"ConvTranspose"}, convolution, transposed_convolution, floats, {3, 5}, 3);
  all.add({"MaxPool"}, pool, add_pool, {1, 1, never, 12}, {3, 5}, 4);
  all.add({"AveragePool"}, pool, add_pool, floats, {3, 5}, 4);
  all.add({"LpPool"}, pool, add_pool, floats, {3, 5});
  all.add({"GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"}, pool, global_pool, floats, {3, 5},
          1.5);
  all.add({"MaxUnpool"}, other, unpooled, floats, {3, 4}, 0.4).since(9);
  all.add({"Resize"}, pool, resized, numbers, {2, 5}, 4).since(10);
  all.add({"Upsample"}, pool, resized, floats, {2, 5}, 0.6).since(7, 9);
}

}  // namespace lockstep::fuzz::onnx_models
