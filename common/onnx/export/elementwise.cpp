#include "common/ops/elementwise.h"
#include "common/onnx/export/writer.h"

namespace lockstep::exporting {
namespace {

std::string floored_remainder(Writer& w) {
  if (w.spec().dtype == DType::int32) return w.node("Mod", w.operands());
  // ONNX has only C's remainder for floats.
  const std::string rest = w.node("Mod", w.operands(), {{"fmod", integer(1)}});
  const std::string signs = w.node("Mul", {w.node("Sign", {rest}), w.node("Sign", {w[1]})});
  const std::string is_off = w.node("Less", {signs, w.scalar(0)});
  return w.node("Where", {is_off, w.node("Add", {rest, w[1]}), rest});
}

std::string floored_quotient(Writer& w) {
  const std::string multiple = w.node("Sub", {w[0], floored_remainder(w)});
  const std::string quotient = w.node("Div", {multiple, w[1]});
  return w.spec().dtype == DType::int32 ? quotient : w.node("Round", {quotient});
}

}  // namespace

void add_elementwise(Translations& table) {
  for (const char* onnx :
       {"Abs",  "Acos", "Acosh", "Add",      "Asin", "Asinh",      "Atan",  "Atanh", "Ceil",
        "Cos",  "Cosh", "Div",   "Equal",    "Erf",  "Exp",        "Floor", "Gelu",  "Greater",
        "Less", "Log",  "Mul",   "Neg",      "Pow",  "Reciprocal", "Relu",  "Round", "Sigmoid",
        "Sign", "Sin",  "Sinh",  "Softplus", "Sqrt", "Sub",        "Tan",   "Tanh",  "Where"}) {
    std::string ours = onnx;
    ours[0] = static_cast<char>(std::tolower(ours[0]));
    table[ours] = [onnx](Writer& w) { return w.node(onnx, w.operands()); };
  }
  using Pairs = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& [ours, onnx] : Pairs{{"minimum", "Min"},
                                        {"maximum", "Max"},
                                        {"hard_swish", "HardSwish"},
                                        {"is_nan", "IsNaN"},
                                        {"is_inf", "IsInf"},
                                        {"less_equal", "LessOrEqual"},
                                        {"greater_equal", "GreaterOrEqual"},
                                        {"logical_not", "Not"},
                                        {"logical_and", "And"},
                                        {"logical_or", "Or"},
                                        {"logical_xor", "Xor"}})
    table[ours] = [op = onnx](Writer& w) { return w.node(op, w.operands()); };

  table["square"] = [](Writer& w) { return w.node("Mul", {w[0], w[0]}); };
  table["rsqrt"] = [](Writer& w) { return w.node("Reciprocal", {w.node("Sqrt", {w[0]})}); };
  table["expm1"] = [](Writer& w) { return w.node("Sub", {w.node("Exp", {w[0]}), w.scalar(1)}); };
  table["log1p"] = [](Writer& w) { return w.node("Log", {w.node("Add", {w[0], w.scalar(1)})}); };
  table["relu6"] = [](Writer& w) { return w.node("Clip", {w[0], w.scalar(0), w.scalar(6)}); };
  table["elu"] = [](Writer& w) {
    return w.node("Elu", {w[0]}, {{"alpha", number(w.options<EluOptions>().alpha)}});
  };
  table["leaky_relu"] = [](Writer& w) {
    return w.node("LeakyRelu", {w[0]}, {{"alpha", number(w.options<LeakyReluOptions>().alpha)}});
  };
  table["prelu"] = [](Writer& w) {
    const bool grows = w.spec().shape != w.result().shape;
    return w.node("PRelu",
                  {grows ? w.node("Expand", {w[0], w.list(w.result().shape)}) : w[0], w[1]});
  };
  table["clip"] = [](Writer& w) {
    const auto [low, high] = clip_bounds(w.options<ClipOptions>(), w.spec().dtype);
    return w.node("Clip", {w[0], w.scalar(low), w.scalar(high)});
  };
  table["squared_difference"] = [](Writer& w) {
    const std::string difference = w.node("Sub", w.operands());
    return w.node("Mul", {difference, difference});
  };
  table["mod"] = floored_remainder;
  table["floor_div"] = floored_quotient;
  table["not_equal"] = [](Writer& w) { return w.node("Not", {w.node("Equal", w.operands())}); };
  table["is_finite"] = [](Writer& w) {
    return w.node("Less", {w.node("Abs", {w[0]}), w.scalar(INFINITY)});
  };
  table["cast"] = [](Writer& w) { return w.cast(w[0], type_for(w.result().dtype)); };
}

}  // namespace lockstep::exporting
