#include "fuzz/onnx/generate/recipes.h"

namespace lockstep::fuzz::onnx_models {
namespace {

Var plain(ModelBuilder& d, const std::string& op, const Var& x) { return d.apply(op, {x}); }

Var clip(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool is_signed = x.type != ElementType::uint8;
  const double low = is_signed ? d.pick({0.0, 0.0, -1.0, -2.0, 1.0}) : 1;
  const double high = d.pick({6.0, 1.0, 2.0, low, d.opset() >= 13 && is_signed ? -3 : low + 1});
  NodeBuilder node = d.node(op, {x});
  if (d.chance(0.8)) d.opset() < 11 ? node.with("min", low) : node.input(1, d.scalar(x.type, low));
  if (d.chance(0.8))
    d.opset() < 11 ? node.with("max", high) : node.input(2, d.scalar(x.type, high));
  return node.add();
}

Var with_attributes(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node = d.node(op, {x});
  if (op == "Gelu") return node.maybe("approximate", {"none", "tanh"}).add();
  if (op == "Shrink") return node.maybe("bias", {0, 1, -1}).maybe("lambd", {0, 1, 1.5}).add();
  // Celu divides by it.
  node.maybe("alpha", op == "Celu" ? List{1, 0.5, 2} : List{0, 1, 0.25, 0.5, 2, -0.5});
  if (op == "Selu") node.maybe("gamma", {1, 0.5, 2});
  if (op == "HardSigmoid") node.maybe("beta", {0, 0.5, 1, 0.25});
  return node.add();
}

Var with_slopes(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.apply(op, {x, d.partner(x.type, d.shape_within(x.dims()))});
}

Var two_operands(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.commuted(op, x, d.partner(x.type, d.shape_around(x.dims())));
}

/// Far enough from zero.
Var divisor_for(ModelBuilder& d, const Var& x) {
  const bool is_negative = x.type != ElementType::uint8 && d.chance(0.3);
  return d.weights(x.type, d.shape_around(x.dims()),
                   is_negative ? Domain{-4, -0.5} : Domain{0.5, 4});
}

Var divide(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool is_divisor = x.is_float() && d.chance(0.25);
  return is_divisor ? d.apply(op, {d.partner(x.type, d.shape_around(x.dims())), x})
                    : d.apply(op, {x, divisor_for(d, x)});
}

Var remainder_of(ModelBuilder& d, const std::string& op, const Var& x) {
  return d.node(op, {x, divisor_for(d, x)})
      .stating("fmod", x.is_float() || d.coin() ? 1 : 0, 0)
      .add();
}

Var power(ModelBuilder& d, const std::string& op, const Var& x) {
  const bool is_whole = !x.is_float() || !d.lies_in(x, {0.1, 100});
  const ElementType type =
      d.opset() >= 12 && d.chance(0.15) ? d.pick({ElementType::int32, ElementType::int64}) : x.type;
  if (!is_whole && type == x.type && d.chance(0.3))
    return d.apply(op, {x, d.partner(type, d.shape_around(x.dims()), {-2, 2})});
  const double exponent = is_whole || type != x.type
                              ? d.pick({2, 2, 1, 3, 0, x.is_float() ? -1 : 2})
                              : d.pick({0.5, -0.5, 1.5, -1.0, 2.0});
  return d.apply(op, {x, d.parameter(type, Dims(d.between(0, 2), 1), {exponent})});
}

Var many_operands(ModelBuilder& d, const std::string& op, const Var& x) {
  Vars operands{x};
  for (int left = d.weighted({1, 4, 3, 1}); left > 0; --left)
    operands.push_back(d.partner(x.type, d.opset() < 8 ? x.dims() : d.shape_around(x.dims())));
  d.shuffle(operands);
  return d.apply(op, operands);
}

Var choose_between(ModelBuilder& d, const std::string& op, const Var& x) {
  const ElementType type =
      x.type == ElementType::boolean
          ? d.pick({ElementType::float32, ElementType::float32, ElementType::int64, x.type})
          : x.type;
  const auto other = [&](ElementType wanted) {
    return d.partner(wanted, d.shape_around(x.dims()));
  };
  if (x.type == ElementType::boolean) return d.apply(op, {x, other(type), other(type)});
  return d.coin() ? d.apply(op, {other(ElementType::boolean), x, other(type)})
                  : d.apply(op, {other(ElementType::boolean), other(type), x});
}

Var cast_to_any(ModelBuilder& d, const std::string& op, const Var& x) {
  using enum ElementType;
  ElementType type = d.pick({float32, float32, float32, float16, float16, float64, int32, int32,
                             int64, int64, int8, uint8, boolean, x.type, int16});
  // A float beyond an integer type's range has no defined cast.
  if (x.is_float() && dtype_for(type) == DType::int32 &&
      !d.lies_in(x, {type == uint8 ? 0.01 : -120, 120}))
    type = float32;
  if (op == "CastLike") return d.apply(op, {x, d.partner(type, {1})});
  return d.node(op, {x}).with("to", lowering::number_of_type(type)).add();
}

Var dropout(ModelBuilder& d, const std::string& op, const Var& x) {
  NodeBuilder node = d.node(op, {x});
  if (d.opset() < 12) return node.maybe("ratio", {0, 0.5}).add();
  if (d.coin()) node.input(1, d.scalar(ElementType::float32, d.pick({0.0, 0.5})));
  if (d.chance(0.3)) node.input(2, d.scalar(ElementType::boolean, 0));
  return node.add_with(d.pick({1, 1, 2}))[0];
}

Var classify(ModelBuilder& d, const std::string& op, const Var& x) {
  std::vector<double> values(x.shape().elements());
  for (double& value : values) value = d.pick({0.0, 1.0, -2.5, not_a_number, infinity, -infinity});
  NodeBuilder node = d.node(op, {d.coin() ? x : d.parameter(x.type, x.dims(), values)});
  if (op == "IsInf") node.flag("detect_negative").flag("detect_positive");
  return node.add();
}

Var shift(ModelBuilder& d, const std::string& op, const Var& x) {
  require(x.type == ElementType::uint8, "it takes no sign");
  const bool goes_left = d.lies_in(x, {0, 31}) && d.coin();
  return d.node(op, {x, d.weights(x.type, d.shape_around(x.dims()), {0, 3})})
      .with("direction", goes_left ? "LEFT" : "RIGHT")
      .add();
}

Var branch(ModelBuilder& d, const std::string& /*op*/, const Var& x) {
  const Var condition =
      d.coin() ? d.data(ElementType::boolean, {1}) : d.weights(ElementType::boolean, {});
  return d.branching(
      condition, [&] { return add_activation(d, x); },
      [&] { return d.commuted("Add", x, d.partner(x.type, d.shape_within(x.dims()))); });
}

}  // namespace

Var add_activation(ModelBuilder& d, const Var& x) {
  const std::string op =
      d.pick({"Relu", "Relu", "Clip", "LeakyRelu", "HardSigmoid", "Sigmoid", "Tanh"});
  return op == "Clip"                               ? clip(d, op, x)
         : op == "LeakyRelu" || op == "HardSigmoid" ? with_attributes(d, op, x)
                                                    : plain(d, op, x);
}

void add_elementwise_recipes(Recipes& all) {
  using enum OpCategory;
  const auto add = [&](const Names& ops, OpCategory category, const Recipe::Add& adder,
                       TypesSince types, std::int64_t since, double weight) -> Recipe& {
    all.add(ops, category, adder, types, {0, 5}, weight).since(since).or_empty();
    return all.back();
  };
  constexpr TypesSince integers{never, never, 1, 1};

  add({"Relu"}, activation, plain, {1, 1, 14}, 1, 4);
  add({"Clip"}, activation, clip, {1, 1, 12, 12}, 1, 4);
  add({"Sigmoid", "Tanh", "Softplus", "Softsign"}, activation, plain, floats, 1, 2.5);
  add({"LeakyRelu", "Elu", "Selu", "HardSigmoid"}, activation, with_attributes, floats, 1, 3);
  add({"ThresholdedRelu"}, activation, with_attributes, floats, 10, 0.5);
  add({"Celu"}, activation, with_attributes, only_float32, 12, 0.4);
  add({"Swish"}, activation, with_attributes, floats, 24, 0.4);
  add({"HardSwish"}, activation, plain, floats, 14, 0.6);
  add({"Mish"}, activation, plain, floats, 18, 0.4);
  add({"Gelu"}, activation, with_attributes, floats, 20, 0.6);
  add({"Shrink"}, activation, with_attributes, floats, 9, 0.4);
  add({"PRelu"}, activation, with_slopes, {1, 1, 9}, 1, 1.5);

  add({"Abs"}, function, plain, numbers, 1, 1);
  add({"Neg"}, function, plain, {1, 1, 1}, 1, 1);
  add({"Sign"}, function, plain, numbers, 9, 0.4);
  add({"Ceil", "Floor", "Exp", "Sin", "Cos", "Tan", "Atan", "Reciprocal"}, function, plain, floats,
      1, 3);
  add({"Sinh", "Cosh", "Asinh", "Erf"}, function, plain, floats, 9, 1);
  add({"Round"}, function, plain, floats, 11, 0.5);
  add({"Log", "Sqrt"}, function, plain, floats, 1, 2).finite_in({0.05, 9});
  add({"Asin", "Acos"}, function, plain, floats, 1, 0.5).finite_in({-1, 1});
  add({"Atanh"}, function, plain, floats, 9, 0.3).finite_in({-0.95, 0.95});
  add({"Acosh"}, function, plain, floats, 9, 0.3).finite_in({1, 9});

  add({"Add", "Mul", "Sub"}, arithmetic, two_operands, {1, 1, 1, 14}, 1, 9);
  add({"Div"}, arithmetic, divide, {1, 1, 1, 14}, 1, 2.5);
  add({"Mod"}, arithmetic, remainder_of, numbers, 10, 0.5);
  add({"Pow"}, arithmetic, power, {1, 1, 12}, 1, 1);
  add({"Sum", "Mean"}, arithmetic, many_operands, floats, 1, 1);
  add({"Min", "Max"}, arithmetic, many_operands, {1, 1, 12, 12}, 1, 1.5);

  add({"Equal"}, logic, two_operands, {11, 11, 1, 11, 1}, 1, 1);
  add({"Less", "Greater"}, logic, two_operands, {1, 1, 9, 9}, 1, 1);
  add({"LessOrEqual", "GreaterOrEqual"}, logic, two_operands, numbers, 12, 1);
  add({"And", "Or", "Xor"}, logic, two_operands, bools, 1, 1.5);
  add({"Not"}, logic, plain, bools, 1, 1.5);
  add({"Where"}, logic, choose_between, any_type, 9, 2);
  add({"IsNaN"}, logic, classify, floats, 9, 0.2);
  add({"IsInf"}, logic, classify, {1, 20}, 10, 0.2);
  add({"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, logic, two_operands, integers, 18, 0.3);
  add({"BitwiseNot"}, logic, plain, integers, 18, 0.2);
  add({"BitShift"}, logic, shift, bytes, 11, 0.2).finite_in({0, 40});

  add({"Cast"}, cast, cast_to_any, any_type, 1, 4);
  add({"CastLike"}, cast, cast_to_any, any_type, 15, 0.5);
  add({"Identity"}, reshape, plain, any_type, 1, 1);
  add({"Dropout"}, reshape, dropout, floats, 1, 0.6);
  add({"If"}, other, branch, floats, 1, 0.6);
}

}  // namespace lockstep::fuzz::onnx_models
