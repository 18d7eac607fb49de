// Ops that take or give indices, and those that make a tensor from a shape.

#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

ElementType index_type(ModelBuilder& d) {
  return d.chance(0.25) ? ElementType::int32 : ElementType::int64;
}

/// Into an axis of that size.
Var indices(ModelBuilder& d, const Dims& shape, std::int64_t size) {
  const ElementType type = index_type(d);
  std::vector<double> values(Shape(shape).elements());
  const bool counts_up = d.chance(0.2);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] =
        static_cast<double>(d.spelling(counts_up ? i % size : d.between(0, size - 1), size));
  return d.parameter(type, shape, values);
}

Var gathered(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.axis(x.rank());
  Dims shape(d.weighted({3, 4, 2}));
  for (std::int64_t& size : shape) size = d.pick<std::int64_t>({1, x.size(axis), d.size()});
  return d.node(op, {x, indices(d, shape, x.size(axis))}).stating("axis", axis, 0).add();
}

Dims part_of(ModelBuilder& d, const Dims& shape) {
  return collect<std::int64_t>(
      shape, [&](std::int64_t size) { return d.chance(0.7) ? size : d.between(1, size); });
}

Var elements_gathered(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.axis(x.rank());
  const Dims part = part_of(d, x.dims());
  const Shape shape = Shape(part).with(x.resolved(axis), d.size());
  return d.node(op, {x, indices(d, shape, x.size(axis))}).stating("axis", axis, 0).add();
}

std::string reduction_for(ModelBuilder& d, const Var& x) {
  if (d.opset() < 16 || x.type == ElementType::boolean || d.coin()) return "none";
  return d.opset() < 18 ? d.pick({"add", "mul"}) : d.pick({"add", "mul", "min", "max"});
}

/// Below `count`, each once unless they may repeat.
Dims some_places(ModelBuilder& d, std::int64_t count, bool may_repeat) {
  Dims places = in_order(count);
  d.shuffle(places);
  for (std::int64_t& place : places) place = may_repeat && d.coin() ? places[0] : place;
  return places;
}

Var elements_scattered(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.axis(x.rank());
  const int along = x.resolved(axis);
  const Shape shape = part_of(d, x.dims());
  const std::string reduction = reduction_for(d, x);
  const std::int64_t inner = shape.elements(along + 1, shape.rank());
  std::vector<double> values(shape.elements());
  for (std::int64_t line = 0; line < shape.elements() / shape[along]; ++line) {
    const Dims places = some_places(d, x.size(along), reduction != "none");
    for (std::int64_t i = 0; i < shape[along]; ++i)
      values[(line / inner * shape[along] + i) * inner + line % inner] =
          static_cast<double>(d.spelling(places[i], x.size(along)));
  }
  NodeBuilder node =
      d.node(op, {x, d.parameter(index_type(d), shape, values), d.partner(x.type, shape)});
  if (d.opset() >= 16) node.stating("reduction", reduction, "none");
  return node.stating("axis", axis, 0).add();
}

Var tuples_gathered(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t batch = d.opset() >= 12 && d.chance(0.4) ? d.between(0, x.rank() - 1) : 0;
  const std::int64_t depth = d.between(1, x.rank() - batch);
  Dims shape = x.dims();
  shape.resize(batch);
  for (int more = d.weighted({1, 3, 1}); more > 0; --more) shape.push_back(d.between(1, 3));
  shape.push_back(depth);
  std::vector<double> values(Shape(shape).elements());
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = static_cast<double>(d.axis(x.size(batch + i % depth)));
  NodeBuilder node = d.node(op, {x, d.parameter(ElementType::int64, shape, values)});
  return (batch > 0 ? node.with("batch_dims", batch) : node).add();
}

Var tuples_scattered(ModelBuilder& d, const std::string& op, const Var& x) {
  const auto depth = static_cast<int>(d.between(1, x.rank()));
  const std::string reduction = reduction_for(d, x);
  Dims places = some_places(d, x.shape().elements(0, depth), reduction != "none");
  places.resize(d.between(1, std::min<std::int64_t>(std::ssize(places), 6)));
  std::vector<double> values;
  for (const std::int64_t place : places) {
    for (int axis = 0; axis < depth; ++axis) {
      const std::int64_t index = place / x.shape().elements(axis + 1, depth) % x.size(axis);
      values.push_back(static_cast<double>(d.spelling(index, x.size(axis))));
    }
  }
  Dims updates = x.dims();
  updates.erase(updates.begin() + 1, updates.begin() + depth);
  updates[0] = std::ssize(places);
  NodeBuilder node =
      d.node(op, {x, d.parameter(ElementType::int64, {std::ssize(places), depth}, values),
                  d.partner(x.type, updates)});
  return (d.opset() >= 16 ? node.stating("reduction", reduction, "none") : node).add();
}

Var cache_updated(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.spelling(d.between(1, x.rank() - 1), x.rank());
  const std::int64_t length = d.between(1, x.size(axis));
  const bool wraps = d.coin();
  NodeBuilder node = d.node(op, {x, d.partner(x.type, x.shape().with(x.resolved(axis), length))});
  if (d.chance(0.7))
    node.input(2, d.weights(ElementType::int64, {x.size(0)},
                            {0, static_cast<double>(x.size(axis) - (wraps ? 1 : length))}));
  return node.stating("axis", axis, -2)
      .stating("mode", wraps ? "circular" : "linear", "linear")
      .add();
}

Var largest_few(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t axis = d.axis(x.rank());
  const std::int64_t k = d.between(1, x.size(axis));
  NodeBuilder node = d.node(op, {x});
  d.opset() < 10 ? node.with("k", k) : node.input(1, d.list({k}));
  // Unsorted, the order is open.
  return d.pick(node.stating("axis", axis, -1)
                    .flag("largest", 11)
                    .maybe("sorted", {k == 1 ? 0 : 1}, 11)
                    .add_with(2));
}

Var one_hot(ModelBuilder& d, const std::string& op, const Var& x) {
  const std::int64_t depth = d.between(1, 5);
  const auto limit = static_cast<double>(depth);
  const Var given = d.opset() >= 11 || d.lies_in(x, {0, limit - 1})
                        ? x
                        : d.data(x.type, x.dims(), {0, limit - 1});
  const ElementType type = d.pick({ElementType::float32, ElementType::float32, ElementType::int64});
  return d
      .node(op, {given, d.scalar(ElementType::int64, limit),
                 d.parameter(type, {2}, {d.pick({0.0, -1.0}), d.pick({1.0, 3.0})})})
      .stating("axis", d.axis(x.rank() + 1), -1)
      .add();
}

Var sequence_reversed(ModelBuilder& d, const std::string& op, const Var& x) {
  const int time = d.coin() ? 0 : 1;
  const Var lengths =
      d.weights(ElementType::int64, {x.size(1 - time)}, {1, static_cast<double>(x.size(time))});
  return d.node(op, {x, lengths})
      .stating("time_axis", time, 0)
      .stating("batch_axis", 1 - time, 1)
      .add();
}

Var shape_of(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node = d.node(op, {x});
  if (op == "Shape") node.maybe("start", {0, 1, -1, -2, -9}, 15).maybe("end", {1, 2, -1, 9}, 15);
  return node.add();
}

/// Joins it to x, so that it is not all there is.
Var beside(ModelBuilder& d, const Var& made, const Var& x) {
  Var result = made;
  if (made.type == x.type && d.chance(0.7))
    d.attempt([&] { result = d.commuted(d.pick({"Add", "Mul"}), x, made); });
  return result;
}

Value one_element(ModelBuilder& d, ElementType type, double value) {
  return d.tensor_attribute(lowering::constant_from(std::vector{value}, type, {1}));
}

Var filled(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node =
      d.node(op, {d.coin() ? d.apply("Shape", {x}) : d.list(d.shape_within(x.dims()))});
  if (d.chance(0.8)) node.with("value", one_element(d, x.type, d.pick({0.0, 1.0, 2.0})));
  return beside(d, node.add(), x);
}

Var stated_constant(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node = d.node(op, {});
  const List values = x.is_float() ? List(x.size(-1), 1.5) : List(x.size(-1), 2);
  const std::string name = x.is_float() ? "value_float" : "value_int";
  if (d.opset() < 12 || (x.type != ElementType::float32 && x.type != ElementType::int64)) {
    node.with("value", one_element(d, x.type, 2));
  } else {
    d.coin() ? node.with(name, values[0]) : node.with(name + "s", values);
  }
  return d.commuted("Add", x, node.add());
}

Var range(ModelBuilder& d, const std::string& op, const Var& x) {
  const double step = x.is_float() ? d.pick({1.0, 0.5, -1.0, -1.5, 2.0}) : d.pick({1, 2, -1, -3});
  const auto start = static_cast<double>(d.between(-2, 3));
  const double shortfall = std::abs(step) >= 2 && d.coin() ? std::copysign(1, step) : 0;
  const double limit = start + step * static_cast<double>(x.size(-1)) - shortfall;
  return beside(
      d, d.apply(op, {d.scalar(x.type, start), d.scalar(x.type, limit), d.scalar(x.type, step)}),
      x);
}

Var eye(ModelBuilder& d, const std::string& op, const Var& x) {
  return beside(d, d.node(op, {x}).maybe("k", {0, 1, -1, 2, -5}).maybe("dtype", {1, 6, 7}).add(),
                x);
}

Var cosine_window(ModelBuilder& d, const std::string& op, const Var& x) {
  const auto size = static_cast<double>(std::max<std::int64_t>(x.size(-1), 2));
  return beside(d, d.node(op, {d.scalar(index_type(d), size)}).flag("periodic").add(), x);
}

}  // namespace

void add_indexing_recipes(Recipes& all) {
  using enum OpCategory;
  constexpr TypesSince wide_numbers{1, 1, 1};
  all.add({"Gather"}, cut, gathered, any_type, {1, 4}, 3);
  all.add({"GatherElements"}, other, elements_gathered, any_type, {1, 4}).since(11);
  all.add({"GatherND"}, other, tuples_gathered, any_type, {1, 4}).since(11);
  all.add({"Scatter"}, other, elements_scattered, any_type, {1, 4}, 0.4).since(9, 10);
  all.add({"ScatterElements"}, other, elements_scattered, any_type, {1, 4}).since(11);
  all.add({"ScatterND"}, other, tuples_scattered, any_type, {1, 4}).since(11);
  all.add({"TensorScatter"}, other, cache_updated, floats, {3, 4}, 0.4).since(24);
  all.add({"TopK"}, reduction, largest_few, {1, 1, 11, 11}, {1, 5});
  all.add({"OneHot"}, other, one_hot, {never, never, 1}, {1, 3}, 0.6).since(9);
  all.add({"ReverseSequence"}, other, sequence_reversed, any_type, {2, 4}, 0.4).since(10);
  all.add({"Shape", "Size"}, other, shape_of, any_type, {0, 5}).or_empty();
  all.add({"ConstantOfShape"}, other, filled, wide_numbers, {1, 4}, 0.6).since(9);
  all.add({"Constant"}, other, stated_constant, {1, 1, 9}, {1, 4}, 0.4);
  all.add({"Range"}, other, range, {1, never, 1}, {1, 4}, 0.6).since(11);
  all.add({"EyeLike"}, other, eye, wide_numbers, {2, 2}, 0.4).since(9);
  all.add({"HannWindow", "HammingWindow", "BlackmanWindow"}, other, cosine_window, only_float32,
          {1, 3}, 0.3)
      .since(17);
}

}  // namespace lockstep::fuzz::onnx_models
