#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

ElementType byte_type(ModelBuilder& d) { return d.pick({ElementType::uint8, ElementType::int8}); }

Var any_bytes(ModelBuilder& d, ElementType type, const Dims& shape) {
  return d.weights(type, shape, type == ElementType::int8 ? Domain{-128, 127} : Domain{0, 255});
}

/// A scale and a zero point.
struct Grid {
  /// For all of a tensor, or with a `shape` for each slice along an axis.
  Grid(ModelBuilder& d, ElementType type, const Dims& shape = {}, double coarseness = 1) {
    std::vector<double> scales(Shape(shape).elements());
    std::vector<double> zeros = scales;
    const double middle = type == ElementType::uint8 ? 128 : 0;
    for (double& each : scales)
      each = coarseness * d.pick({0.25, 0.0625, 0.05, 0.03, 0.015625, 1.0});
    for (double& each : zeros)
      each = d.pick({middle, middle, middle - 128, middle + 3, middle - 20});
    scale = d.parameter(ElementType::float32, shape, scales);
    zero = d.parameter(type, shape, zeros);
  }

  Var scale;
  Var zero;
};

Var on_grid(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool quantises = op == "QuantizeLinear";
  const ElementType type = quantises ? byte_type(d) : x.type;
  const int way =
      x.rank() == 0 ? 0 : d.weighted({6, d.opset() >= 13 ? 3.0 : 0, d.opset() >= 21 ? 2.0 : 0});
  const std::int64_t axis = way == 0 ? 0 : d.axis(x.rank());
  const std::int64_t block = d.between(2, 3);
  const Grid grid(d, type,
                  way == 0 ? Shape()
                  : way == 1
                      ? Shape{x.size(axis)}
                      : x.shape().with(x.resolved(axis), (x.size(axis) + block - 1) / block));
  NodeBuilder node = d.node(op, {x, grid.scale});
  if (d.chance(0.8)) {
    node.input(2, grid.zero);
  } else if (quantises) {
    node.maybe("output_dtype", {lowering::number_of_type(type)}, 21);
  }
  if (way > 0) node.stating("axis", axis, 1);
  return (way == 2 ? node.with("block_size", block) : node).add();
}

Var dynamically_quantised(ModelBuilder& d, const std::string& op, const Var& x) {
  const Vars parts = d.node(op, {x}).add_with(3);
  if (x.rank() < 2 || d.chance(0.3)) return d.apply("DequantizeLinear", parts);
  // As quantising tools write a product.
  const ElementType type = byte_type(d);
  const Dims shape{x.size(-1), d.channels()};
  const Grid grid(d, type, d.coin() ? Dims() : Dims{shape[1]});
  const Var sums =
      d.apply("MatMulInteger", {parts[0], any_bytes(d, type, shape), parts[2], grid.zero});
  const Var as_floats = d.node("Cast", {sums}).with("to", 1).add();
  return d.commuted("Mul", as_floats, d.commuted("Mul", parts[1], grid.scale));
}

Var integer_product(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool convolves = op.find("Conv") != std::string::npos;
  const std::optional<Filter> filter = convolves ? std::optional<Filter>({d, x}) : std::nullopt;
  const Dims shape = filter ? filter->shape : Dims{x.size(-1), d.channels()};
  const ElementType type = x.type == ElementType::int8 ? x.type : byte_type(d);
  const Var weights = any_bytes(d, type, shape);
  const Grid own(d, x.type);
  const Grid others(d, type, d.chance(0.3) ? Dims{shape[convolves ? 0 : 1]} : Dims());
  NodeBuilder node = d.node(op, {x, weights});
  if (op.starts_with("QLinear")) {
    const Grid result(d, x.type, {}, 16);
    node.input(1, own.scale)
        .input(2, own.zero)
        .input(3, weights)
        .input(4, others.scale)
        .input(5, others.zero)
        .input(6, result.scale)
        .input(7, result.zero);
    if (convolves && d.coin())
      node.input(8, d.weights(ElementType::int32, {shape[0]}, {-500, 500}));
  } else {
    if (d.chance(0.7)) node.input(2, own.zero);
    if (d.chance(0.7)) node.input(3, others.zero);
  }
  return (filter ? filter->state(node) : node).add();
}

Var snapped(ModelBuilder& d, const Var& x, const Grid& grid) {
  return d.apply("DequantizeLinear",
                 {d.apply("QuantizeLinear", {x, grid.scale, grid.zero}), grid.scale, grid.zero});
}

/// A float op between grids, which an optimiser turns into an integer one.
Var between_grids(ModelBuilder& d, const std::string& /*op*/, const Var& x) {
  const ElementType type = byte_type(d);
  const Grid grid(d, type);
  const Var given = d.chance(0.15) ? snapped(d, add_activation(d, x), grid) : snapped(d, x, grid);
  const auto held = [&](const Dims& shape) {
    const ElementType own = d.coin() ? type : ElementType::int8;
    const Grid of_weights(d, own, {}, 0.25);
    return d.apply("DequantizeLinear",
                   {any_bytes(d, own, shape), of_weights.scale, of_weights.zero});
  };
  Var result = given;
  switch (d.weighted({2, 2, 2, 2, 2, 2, 1, 1})) {
    case 0: result = add_activation(d, given); break;
    case 1:
      result = d.commuted(d.pick({"Add", "Mul"}), given, held(d.shape_within(x.dims())));
      break;
    case 2: result = d.apply("MatMul", {given, held({x.size(-1), d.channels()})}); break;
    case 3:
      require(x.rank() >= 3, "it is no image");
      result = add_pool(d, d.pick({"MaxPool", "AveragePool"}), given);
      break;
    case 4: {
      require(x.rank() >= 3, "it is no image");
      const Filter filter(d, given);
      NodeBuilder node = d.node("Conv", {given, held(filter.shape)});
      result = filter.state(node).add();
      break;
    }
    case 5: result = d.transposed(given, d.permutation(x.rank())); break;
    case 6:
      result = d.node("Concat", {given, held(x.dims())}).with("axis", d.axis(x.rank())).add();
      break;
    default: break;
  }
  if (d.chance(0.2)) result = add_activation(d, result);
  return snapped(d, result, d.coin() ? grid : Grid(d, d.chance(0.8) ? type : byte_type(d)));
}

}  // namespace

void add_quantised_recipes(Recipes& all) {
  using enum OpCategory;
  all.add({"QuantizeLinear"}, cast, on_grid, only_float32, {0, 5}, 1.5).since(10);
  all.add({"DequantizeLinear"}, cast, on_grid, bytes, {0, 5}, 2).since(10);
  all.add({"DynamicQuantizeLinear"}, cast, dynamically_quantised, only_float32, {1, 4}, 0.6)
      .since(11);
  all.add({"MatMulInteger", "QLinearMatMul"}, product, integer_product, bytes, {2, 4}).since(10);
  all.add({"ConvInteger", "QLinearConv"}, convolution, integer_product, bytes, {3, 4}).since(10);
  all.add({}, cast, between_grids, only_float32, {1, 4}, 3).since(10);
}

}  // namespace lockstep::fuzz::onnx_models
