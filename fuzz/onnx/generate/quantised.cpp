#include "common/base/numeric.h"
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

// ONNX Runtime's own ops.

Var on_runtime_grids(ModelBuilder& d, const std::string& op, const Var& x) {
  const auto with_grid = [&](Vars& inputs, const Var& tensor) {
    const Grid grid(d, x.type);
    inputs.insert(inputs.end(), {tensor, grid.scale, grid.zero});
  };
  const bool joins = op.ends_with("Concat");
  Vars inputs;
  if (op.ends_with("Where"))
    inputs.push_back(d.data(ElementType::boolean, d.shape_within(x.dims())));
  with_grid(inputs, x);
  if (joins || op.ends_with("Add") || op.ends_with("Mul") || op.ends_with("Where"))
    with_grid(inputs, any_bytes(d, x.type, joins ? x.dims() : d.shape_within(x.dims())));
  const Grid result(d, x.type, {},
                    op.ends_with("Sigmoid") || op.ends_with("Softmax") ? 1.0 / 16 : 1);
  inputs.insert(joins ? inputs.begin() : inputs.end(), {result.scale, result.zero});
  NodeBuilder node = d.node(op, inputs);
  if (joins) node.with("axis", d.axis(x.rank()));
  if (op.ends_with("LeakyRelu")) node.maybe("alpha", {0.25, 1.5});
  if (op.ends_with("Softmax")) node.with("axis", d.axis(x.rank())).with("opset", d.pick({11, 13}));
  if (op.ends_with("Pool")) {
    require(x.rank() == 4 && std::ranges::min(x.dims()) >= 2, "it is no image");
    node.flag("channels_last");
  }
  if (op.ends_with("QLinearAveragePool"))
    node.with("kernel_shape", Dims{2, 2})
        .with("pads", Dims{d.between(0, 1), 0, 0, d.between(0, 1)})
        .flag("count_include_pad");
  return node.add();
}

Var runtime_integer_product(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool is_gemm = op.ends_with("QGemm");
  require(!is_gemm || x.rank() == 2, "it takes matrices");
  const std::int64_t columns = d.channels();
  const bool is_flipped = is_gemm && d.coin();
  const ElementType type = x.type == ElementType::int8 ? x.type : byte_type(d);
  const Var weights =
      any_bytes(d, type, is_flipped ? Dims{columns, x.size(-1)} : Dims{x.size(-1), columns});
  const Grid others(d, type, d.chance(0.4) ? Dims{columns} : Dims());
  const Var bias = d.coin()  ? Var()
                   : is_gemm ? d.weights(ElementType::int32, {columns}, {-500, 500})
                             : d.weights(ElementType::float32, {columns});
  if (x.is_float()) return d.apply(op, {x, weights, others.scale, others.zero, bias});
  const Grid own(d, x.type);
  if (!is_gemm)
    return d.apply(op, {x, weights, own.scale, others.scale, own.zero, others.zero, bias});
  NodeBuilder node = d.node(op, {x, own.scale, own.zero, weights, others.scale, others.zero, bias});
  if (d.coin()) {
    const Grid result(d, x.type, {}, 16);
    node.input(7, result.scale).input(8, result.zero);
  }
  return node.with("transB", is_flipped ? 1 : 0).maybe("alpha", {0.5, 2}).add();
}

Var product_with_packed_weights(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t bits = d.pick({4, 4, 4, 8, 2});
  const std::int64_t block = d.pick({16, 32, 32, 64, 128});
  const std::int64_t columns = d.channels();
  const std::int64_t blocks = ceil_div(x.size(-1), block);
  limit_work(x.shape().elements(), columns);
  NodeBuilder node =
      d.node(op, {x, any_bytes(d, ElementType::uint8, {columns, blocks, block * bits / 8}),
                  d.weights(x.type, {columns, blocks}, {-0.25, 0.25})});
  if (d.coin())
    node.input(3, any_bytes(d, ElementType::uint8, {columns, ceil_div(blocks * bits, 8)}));
  if (d.chance(0.3)) node.input(5, d.weights(x.type, {columns}));
  return node.with("K", x.size(-1))
      .with("N", columns)
      .with("bits", bits)
      .with("block_size", block)
      .maybe("accuracy_level", {0, 1, 4})
      .add();
}

/// x gives only the shape of the indices.
Var rows_of_packed_table(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t bits = d.pick({4, 8});
  const std::int64_t rows = d.between(1, 9);
  const std::int64_t blocks = d.between(1, 3);
  NodeBuilder node =
      d.node(op, {any_bytes(d, ElementType::uint8, {rows, blocks * 2 * bits}),
                  d.data(ElementType::int64, x.dims(), {0, static_cast<double>(rows - 1)}),
                  d.weights(x.type, {rows, blocks})});
  if (d.coin()) node.input(3, any_bytes(d, ElementType::uint8, {rows, ceil_div(blocks * bits, 8)}));
  return node.with("bits", bits).with("block_size", 16).add();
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
  all.add(of_runtime({"QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu",
                      "QLinearSoftmax", "QLinearConcat", "QLinearWhere", "QLinearAveragePool",
                      "QLinearGlobalAveragePool"}),
          cast, on_runtime_grids, bytes, {1, 4})
      .since(10);
  all.add(of_runtime({"QGemm", "MatMulIntegerToFloat"}), product, runtime_integer_product, bytes,
          {2, 3}, 0.4)
      .since(10);
  all.add(of_runtime({"DynamicQuantizeMatMul"}), product, runtime_integer_product, only_float32,
          {2, 3}, 0.2)
      .since(10);
  all.add(of_runtime({"MatMulNBits"}), product, product_with_packed_weights, only_float32, {2, 3},
          0.4);
  all.add(of_runtime({"GatherBlockQuantized"}), other, rows_of_packed_table, only_float32, {1, 2},
          0.1);
  all.add({}, cast, between_grids, only_float32, {1, 4}, 3).since(10);
}

}  // namespace lockstep::fuzz::onnx_models
