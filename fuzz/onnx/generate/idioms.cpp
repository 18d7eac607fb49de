// What exporters write out in steps, and optimisers fuse again. Each part is now and then a near
// miss, which a careless pattern still matches.

#include <numbers>

#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

constexpr double near_miss = 0.07;

/// The words of an idiom.
struct Phrase {
  /// In any shape that holds one element.
  Var number(double usual) const {
    const double value =
        d.chance(near_miss) ? d.pick({usual * 2, usual + 1, -usual, usual * 1.01}) : usual;
    return d.parameter(x.type, Dims(d.chance(0.2) ? d.between(1, x.rank() + 1) : 0, 1), {value});
  }
  /// x itself, where the pattern needs it twice.
  Var again(const Var& value) const {
    return d.chance(near_miss) ? d.data(value.type, value.dims()) : value;
  }
  Var add(const Var& a, const Var& b) const {
    return d.commuted(d.chance(near_miss / 2) ? "Sub" : "Add", a, b);
  }
  Var mul(const Var& a, const Var& b) const { return d.commuted("Mul", a, b); }
  Var in_order(const char* op, const Var& a, const Var& b) const {
    return d.chance(near_miss) ? d.apply(op, {b, a}) : d.apply(op, {a, b});
  }
  Var over(const Var& a, double divisor) const {
    return d.coin() ? in_order("Div", a, number(divisor)) : mul(a, number(1 / divisor));
  }
  Var power(const Var& a, double exponent) const {
    return exponent == 2 && d.chance(0.3)
               ? mul(a, again(a))
               : d.apply("Pow", {a, d.scalar(a.type, d.chance(near_miss) ? 4 : exponent)});
  }
  Var reduce(const char* op, const Var& a, const Dims& axes) const {
    return add_reduction(d, op, a, d.chance(near_miss) ? d.axes(a.rank()) : axes,
                         !d.chance(near_miss));
  }
  Dims some_axes() const {
    return d.chance(0.6) ? Dims{d.spelling(x.rank() - 1, x.rank())} : d.axes(x.rank());
  }
  /// Usually for the last axis.
  Var weights_for(const Var& a) const {
    return d.weights(a.type,
                     a.rank() > 0 && d.chance(0.7) ? Dims{a.size(-1)} : d.shape_around(a.dims()));
  }
  Var clip(const Var& a, double low, double high) const {
    if (d.chance(near_miss)) high += 1;
    return d.opset() < 11 ? d.node("Clip", {a}).with("min", low).with("max", high).add()
                          : d.apply("Clip", {a, d.scalar(a.type, low), d.scalar(a.type, high)});
  }

  ModelBuilder& d;
  const Var& x;
};

/// A product or a residual, where fusions begin.
Var biased(const Phrase& p) {
  const auto& [d, x] = p;
  const Var sum =
      d.coin() ? add_matmul(d, "MatMul", x)
               : p.add(x, d.data(x.type, d.chance(0.8) ? x.dims() : d.shape_around(x.dims())));
  require(sum.rank() > 0, "it leaves no axis");
  return d.chance(0.7) ? p.add(sum, p.weights_for(sum)) : sum;
}

Var layer_norm_in_steps(const Phrase& p) {
  const auto& [d, x] = p;
  const Dims axes = p.some_axes();
  const bool centres = d.chance(0.65);
  const Var centred = centres ? p.in_order("Sub", p.again(x), p.reduce("ReduceMean", x, axes)) : x;
  const Var variance = p.reduce("ReduceMean", p.power(centred, 2), axes);
  const Var deviation = d.apply("Sqrt", {p.add(variance, p.number(d.pick({1e-5, 0.25})))});
  Var y = d.chance(0.8) ? p.in_order("Div", p.again(centred), deviation)
                        : p.mul(centred, d.apply("Reciprocal", {deviation}));
  if (d.chance(0.9)) y = p.mul(y, p.weights_for(y));
  return centres && d.chance(0.9) ? p.add(y, p.weights_for(y)) : y;
}

Var layer_norm_of_sum(const Phrase& p) {
  const Var sum = biased(p);
  if (p.d.opset() < 17 || p.d.chance(0.3)) return layer_norm_in_steps({p.d, sum});
  const std::int64_t axis = p.d.chance(0.7) ? -1 : p.d.axis(sum.rank());
  return p.d.node("LayerNormalization", {sum, p.weights_for(sum), p.weights_for(sum)})
      .stating("axis", axis, -1)
      .add();
}

Var gelu_in_steps(const Phrase& p) {
  ModelBuilder& d = p.d;
  const Var x = d.chance(0.3) ? biased(p) : p.x;
  Var curve;
  if (d.opset() >= 9 && d.coin()) {
    curve = d.apply("Erf", {p.over(x, std::numbers::sqrt2)});
  } else {
    const Var cube = p.power(x, 3);
    const Var inner = p.add(p.again(x), p.mul(cube, p.number(0.044715)));
    curve = d.apply("Tanh", {p.mul(inner, p.number(std::sqrt(2 / std::numbers::pi)))});
  }
  const Var gate = p.add(curve, p.number(1));
  const Var same = p.again(x);
  const Var half = p.number(0.5);
  return d.coin() ? p.mul(p.mul(same, gate), half) : p.mul(p.mul(same, half), gate);
}

Var gated_by_itself(const Phrase& p) {
  const auto& [d, x] = p;
  Var gate;
  switch (d.between(0, 4)) {
    case 0: gate = d.apply("Sigmoid", {x}); break;
    case 1: gate = d.apply("Sigmoid", {p.mul(x, p.number(1.702))}); break;
    case 2: gate = d.apply("Tanh", {d.apply("Softplus", {x})}); break;
    case 3:
      gate = d.node("HardSigmoid", {x})
                 .with("alpha", d.pick({1.0 / 6, 1.0 / 6, 0.2}))
                 .maybe("beta", {0.5, 0.25})
                 .add();
      break;
    default: {
      const Var clipped = p.clip(p.add(x, p.number(3)), 0, 6);
      if (d.coin()) return p.over(d.coin() ? p.mul(p.again(x), clipped) : clipped, 6);
      gate = p.over(clipped, 6);
    }
  }
  return p.mul(p.again(x), gate);
}

Var softmax_in_steps(const Phrase& p) {
  const auto& [d, x] = p;
  const Dims axes = p.some_axes();
  const Var powers =
      d.apply("Exp", {d.coin() ? p.in_order("Sub", x, p.reduce("ReduceMax", x, axes)) : x});
  const Var shares = p.in_order("Div", powers, p.reduce("ReduceSum", powers, axes));
  return d.chance(0.2) ? d.apply("Log", {shares}) : shares;
}

Var length_in_steps(const Phrase& p) {
  const auto& [d, x] = p;
  const Dims axes = p.some_axes();
  const Var length = d.coin() ? p.reduce("ReduceL2", x, axes)
                              : d.apply("Sqrt", {p.reduce("ReduceSum", p.power(x, 2), axes)});
  const Var least = p.number(d.pick({1e-6, 1.0}));
  return p.in_order("Div", p.again(x),
                    d.commuted(d.opset() < 8 || d.coin() ? "Add" : "Max", length, least));
}

Var attention_in_steps(const Phrase& p) {
  const auto& [d, x] = p;
  require(x.rank() >= 2, "it has no rows");
  Dims order = in_order(x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  const Var rows = d.partner(x.type, x.dims(), {-1, 1});
  const Var keys = d.transposed(rows, d.chance(near_miss) ? d.permutation(x.rank()) : order);
  limit_work(x.shape().elements(), 4 * x.size(-2));
  Var scores = p.over(d.apply("MatMul", {x, keys}), d.pick({2.0, 4.0}));
  if (d.coin()) scores = p.add(scores, d.partner(x.type, d.shape_within(scores.dims())));
  const Var shares = d.node("Softmax", {scores})
                         .with("axis", d.chance(0.8) ? d.spelling(scores.rank() - 1, scores.rank())
                                                     : d.axis(scores.rank()))
                         .add();
  return d.apply("MatMul", {shares, d.partner(x.type, x.dims())});
}

/// Operands that do nothing, or undo each other.
Var idle_arithmetic(const Phrase& p) {
  const auto& [d, x] = p;
  const auto all_of = [&](double value) {
    const Dims shape = d.shape_around(p.x.dims());
    return d.coin() ? p.number(value) : d.weights(p.x.type, shape, {value, value});
  };
  switch (d.between(0, 6)) {
    case 0: return d.commuted(d.pick({"Add", "Sub"}), x, all_of(0));
    case 1: return d.commuted(d.pick({"Mul", "Div"}), x, all_of(1));
    case 2:
      return p.mul(p.in_order("Div", all_of(1), x), d.partner(x.type, d.shape_around(x.dims())));
    case 3: return p.add(p.mul(x, p.weights_for(x)), p.weights_for(x));
    case 4: return d.commuted("Max", x, p.mul(x, p.number(d.pick({0.25, 1.5}))));
    case 5:
      return d.commuted("Min", d.commuted("Max", x, p.number(0)), p.number(d.pick({6.0, 1.0})));
    default: return d.apply("Sqrt", {p.power(x, 2)});
  }
}

/// Each size is a constant, or is taken from a tensor's shape.
Var reshaped_by_shape(const Phrase& p) {
  const auto& [d, x] = p;
  const Var shape = d.apply("Shape", {d.chance(0.2) ? d.data(x.type, x.dims()) : x});
  Dims order = d.permutation(x.rank());
  const bool has_rest = d.coin();
  if (has_rest) order.resize(d.between(1, x.rank()));
  Vars sizes;
  for (const std::int64_t axis : order) {
    if (d.chance(0.3)) {
      sizes.push_back(d.list({x.size(axis)}));
    } else if (d.chance(0.3)) {
      sizes.push_back(d.apply("Gather", {shape, d.list({d.spelling(axis, x.rank())})}));
    } else {
      const Var size = d.apply(
          "Gather",
          {shape, d.scalar(ElementType::int64, static_cast<double>(d.spelling(axis, x.rank())))});
      sizes.push_back(d.node("Unsqueeze", {size}).list("axes", 1, 13, {0}).add());
    }
  }
  if (has_rest) sizes.insert(sizes.begin() + d.between(0, std::ssize(sizes)), d.list({-1}));
  return d.apply("Reshape", {x, d.node("Concat", sizes).with("axis", 0).add()});
}

/// Each slice of an axis by itself, as a split would give them.
Var taken_apart(const Phrase& p) {
  const auto& [d, x] = p;
  const std::int64_t axis = d.axis(x.rank());
  require(x.size(axis) <= 4, "it has too many slices");
  const bool keeps_axis = d.coin();
  Var total;
  for (std::int64_t place = 0; place < x.size(axis); ++place) {
    const std::int64_t at = d.chance(near_miss) ? 0 : d.spelling(place, x.size(axis));
    const Var slice =
        keeps_axis && d.opset() >= 10 && d.coin()
            ? d.apply("Slice", {x, d.list({place}), d.list({place + 1}), d.list({axis})})
            : d.node("Gather", {x, d.parameter(ElementType::int64, Dims(keeps_axis ? 1 : 0, 1),
                                               {static_cast<double>(at)})})
                  .with("axis", axis)
                  .add();
    total = total ? d.apply("Sub", {total, slice}) : slice;
  }
  return total;
}

/// Two nodes that are the same, or nearly.
Var twins(const Phrase& p) {
  const auto& [d, x] = p;
  const Var first = add_activation(d, x);
  const Node original = d.nodes().back();
  NodeBuilder twin = d.node(original.op, {x});
  for (const auto& [key, attribute] : original.attributes)
    twin.with(key, attribute.numbers.at(0) / (d.coin() ? 1 : 2));
  return d.apply("Sub", {first, twin.add()});
}

Var there_and_back(const Phrase& p) {
  const auto& [d, x] = p;
  if (d.chance(0.3)) {
    const Var other = d.node("Cast", {x}).with("to", d.pick({6, 7, 9, 10, 11})).add();
    return d.node("Cast", {other}).with("to", lowering::number_of_type(x.type)).add();
  }
  const Dims order = d.permutation(x.rank());
  Dims back = order;
  for (int axis = 0; axis < x.rank(); ++axis) back[order[axis]] = axis;
  Var y = d.transposed(x, order);
  y = d.coin() ? add_activation(d, y) : p.add(y, p.weights_for(y));
  return d.transposed(y, d.chance(0.2) ? order : back);
}

/// A convolution, with all that may be folded into it.
Var convolution_block(const Phrase& p) {
  const auto& [d, x] = p;
  require(x.rank() >= 3, "it is no image");
  const Filter filter(d, x);
  NodeBuilder node = d.node("Conv", {x, d.weights(x.type, filter.shape)});
  if (d.coin()) node.input(2, d.weights(x.type, {filter.shape[0]}));
  Var y = filter.state(node).add();
  for (int left = d.weighted({0, 2, 3, 2}); left > 0; --left) {
    const auto each = [&](Domain domain) { return d.weights(y.type, {y.size(1)}, domain); };
    switch (d.between(0, 3)) {
      case 0:
        y = d.apply("BatchNormalization",
                    {y, each({-2, 2}), each({-2, 2}), each({-2, 2}), each({0.25, 4})});
        break;
      case 1:
        y = d.commuted(d.pick({"Add", "Mul"}), y, d.weights(y.type, d.shape_around(y.dims())));
        break;
      case 2:
        y = p.add(y, y.dims() == x.dims()
                         ? x
                         : d.data(y.type, d.chance(0.7) ? y.dims() : d.shape_around(y.dims())));
        break;
      default: y = add_activation(d, y);
    }
  }
  return y;
}

}  // namespace

void add_idioms(Recipes& all) {
  using enum OpCategory;
  const auto add = [&](Var (*idiom)(const Phrase&), OpCategory category, double weight) {
    const auto adder = [=](ModelBuilder& d, const std::string&, const Var& x) {
      return idiom({d, x});
    };
    all.add({}, category, adder, floats, {1, 4}, weight).since(8);
  };
  add(layer_norm_in_steps, norm, 1.5);
  add(layer_norm_of_sum, norm, 1);
  add(softmax_in_steps, norm, 0.5);
  add(length_in_steps, norm, 0.5);
  add(gelu_in_steps, activation, 1);
  add(gated_by_itself, activation, 1);
  add(twins, activation, 0.4);
  add(attention_in_steps, product, 0.7);
  add(biased, product, 1);
  add(convolution_block, convolution, 2);
  add(idle_arithmetic, arithmetic, 1.5);
  add(reshaped_by_shape, reshape, 1);
  add(taken_apart, cut, 0.6);
  add(there_and_back, transpose, 1);
}

}  // namespace lockstep::fuzz::onnx_models
