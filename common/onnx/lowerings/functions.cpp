// Functions of one element, and activations.

#include <cfloat>
#include <numbers>

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

Wire clipped(const Wire& x, double low, double high) { return x("clip", ClipOptions{low, high}); }

/// Where an operand is left out, Clip stops at the largest float that its type has.
double default_clip_limit(ElementType type) {
  const bool is_held = dtype_for(type) == DType::float32 && type != ElementType::float64;
  return is_held ? largest_finite(type) : infinity;
}

/// `open` takes the place of a bound that is left out.
Wire clipped_to_operands(const Site& n, double open) {
  Wire x = n[0];
  const auto is_fixed = [&](const Wire& bound) {
    return !bound ||
           (bound.is_float() && n.builder.is_constant(bound) && !n.builder.stands_in(bound));
  };
  if (is_fixed(n.optional(1)) && is_fixed(n.optional(2)))
    return clipped(x, n.number_from("min", 1).value_or(-open),
                   n.number_from("max", 2).value_or(open));
  if (n.optional(1) || open < infinity)
    x = binary("maximum", x, n.optional(1) ? n[1] : x.like(-open));
  if (n.optional(2) || open < infinity)
    x = binary("minimum", x, n.optional(2) ? n[2] : x.like(open));
  return x;
}

Wire lower_clip(const Site& n) {
  if (n.opset < 11) return clipped(n[0], n.number("min", -FLT_MAX), n.number("max", FLT_MAX));
  Wire y = clipped_to_operands(n, default_clip_limit(n[0].type));
  if (!y.is_float() || (n.optional(1) && n.optional(2))) return y;
  // ONNX's text clips an infinity by default, and its own code does not.
  return n.builder.either(y, clipped_to_operands(n, infinity));
}

Wire lower_prelu(const Site& n) {
  const Wire& x = n[0];
  const Wire slope = n.opset < 7 && x.rank() > 1 ? along(n[1], 1, x.rank()) : n[1];
  if (x.is_float()) return binary("prelu", x, slope);
  return exact("mul", {x, where(x < 0, slope, slope.like(1))});
}

Wire lower_gelu(const Site& n) {
  const Wire& x = n[0];
  if (n.choice("approximate", {"none", "tanh"}) == "none") return x("gelu");
  // 1 + tanh(u) is 2 sigmoid(2u), which does not cancel.
  const Wire twice = 2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * (x * x("square")));
  return x * twice("sigmoid");
}

Wire lower_is_inf(const Site& n) {
  const auto is = [&](const char* detects, double value) {
    return binary("equal", n[0], n.flag(detects, true) ? value : NAN);
  };
  return binary("logical_or", is("detect_positive", infinity), is("detect_negative", -infinity));
}

/// Truncates x plus or minus the bias, with no float in between.
Wire shrunk_integers(const Wire& x, double bias, double lambd) {
  const Wire is_low = x < -std::floor(lambd);
  const Wire is_high = x > std::floor(lambd);
  const Wire is_kept = binary("logical_or", is_low, is_high);
  const Wire offset = where(is_low, x.like(std::floor(bias)), x.like(std::floor(-bias)));
  const Wire floored =
      exact("add", {where(is_kept, x, x.like(0)), where(is_kept, offset, x.like(0))});
  return bias == std::floor(bias) ? floored : where(floored < 0, floored + 1, floored);
}

Wire lower_shrink(const Site& n) {
  const double bias = n.number("bias", 0);
  const double lambd = n.number("lambd", 0.5);
  if (!n[0].is_float()) return shrunk_integers(n[0], bias, lambd);
  const Wire x = as_float(n[0]);
  return where(x < -lambd, x + bias, where(x > lambd, x - bias, x.like(0))).as(n[0].type);
}

Results lower_dropout(const Site& n) {
  require(!n.optional(2) || number_of(n[2]) == 0 || n.number_from("ratio", 1) == 0,
          "lockstep lacks dropout in training");
  const ElementType mask = n.opset < 10 ? n[0].type : ElementType::boolean;
  const Wire kept = n[0].as(mask).like(1);
  // Before opset 12, only training need fill the mask.
  return {n[0], expanded(n.opset < 12 ? n.builder.either(kept, kept.like(0)) : kept, n[0].shape())};
}

}  // namespace

void add_functions(Lowerings& table) {
  for (std::string name :
       {"Acos", "Acosh", "Asin", "Asinh",    "Atan", "Atanh",      "Ceil",  "Cos",
        "Cosh", "Erf",   "Exp",  "Floor",    "Log",  "Reciprocal", "Round", "Sigmoid",
        "Sign", "Sin",   "Sinh", "Softplus", "Sqrt", "Tan",        "Tanh"}) {
    Lowering& lowering = table[name];
    name[0] = static_cast<char>(std::tolower(name[0]));
    lowering = [name](const Site& n) { return n[0](name); };
  }
  table["Identity"] = [](const Site& n) { return n[0]; };
  table["Dropout"] = lower_dropout;
  table["IsNaN"] = [](const Site& n) { return n[0]("is_nan"); };
  table["IsInf"] = lower_is_inf;
  table["Clip"] = lower_clip;
  table["Relu"] = [](const Site& n) {
    return n[0].is_float() ? n[0]("relu") : binary("maximum", n[0], 0);
  };
  table["LeakyRelu"] = [](const Site& n) {
    return n[0]("leaky_relu", LeakyReluOptions{n.number("alpha", 0.01)});
  };
  table["PRelu"] = lower_prelu;
  table["ThresholdedRelu"] = [](const Site& n) {
    return where(n[0] > n.number("alpha", 1), n[0], n[0].like(0));
  };
  table["Elu"] = [](const Site& n) { return n[0]("elu", EluOptions{n.number("alpha", 1)}); };
  table["Selu"] = [](const Site& n) {
    return n.number("gamma", 1.05070102214813232421875) *
           n[0]("elu", EluOptions{n.number("alpha", 1.67326319217681884765625)});
  };
  table["Celu"] = [](const Site& n) {
    const double alpha = n.number("alpha", 1);
    return where(n[0] > 0, n[0], alpha * (n[0] / alpha)("expm1"));
  };
  table["Gelu"] = lower_gelu;
  table["HardSigmoid"] = [](const Site& n) {
    return clipped(n[0] * n.number("alpha", 0.2) + n.number("beta", 0.5), 0, 1);
  };
  table["HardSwish"] = [](const Site& n) { return n[0]("hard_swish"); };
  table["Swish"] = [](const Site& n) { return n[0] * (n[0] * n.number("alpha", 1))("sigmoid"); };
  table["Mish"] = [](const Site& n) { return n[0] * n[0]("softplus")("tanh"); };
  table["Softsign"] = [](const Site& n) { return n[0] / (1 + n[0]("abs")); };
  table["Shrink"] = lower_shrink;
}

}  // namespace lockstep::lowering
