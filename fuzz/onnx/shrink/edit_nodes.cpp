#include <set>

#include "fuzz/onnx/judge/referee.h"
#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Ops that can stand in for each other. The first is the plainest, and takes the place of another
/// wherever the fault allows, so that one cause has one name.
const std::vector<Names> families{
    {"Neg",         "Relu",
     "Abs",         "Sigmoid",
     "Tanh",        "Acos",
     "Acosh",       "Asin",
     "Asinh",       "Atan",
     "Atanh",       "Ceil",
     "Celu",        "Cos",
     "Cosh",        "Elu",
     "Erf",         "Exp",
     "Floor",       "Gelu",
     "HardSigmoid", "HardSwish",
     "LeakyRelu",   "Log",
     "Mish",        "Reciprocal",
     "Round",       "Selu",
     "Shrink",      "Sign",
     "Sin",         "Sinh",
     "Softplus",    "Softsign",
     "Sqrt",        "Swish",
     "Tan",         "ThresholdedRelu",
     "Identity"},
    {"Add", "Mul", "Sub", "Div", "Sum", "Mean", "Min", "Max", "Pow", "PRelu", "Mod"},
    {"Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"},
    {"And", "Or", "Xor"},
    {"BitwiseAnd", "BitwiseOr", "BitwiseXor"},
    {"ReduceMax", "ReduceMean", "ReduceL1", "ReduceMin", "ReduceL2", "ReduceProd",
     "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"},
    {"ArgMax", "ArgMin"},
    {"Softmax", "LogSoftmax", "Hardmax"},
    {"MaxPool", "AveragePool", "LpPool"},
    {"GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"},
    {"HannWindow", "HammingWindow", "BlackmanWindow"}};
constexpr std::size_t plain_ops_of_a_family = 3;
/// Those first families have no attribute in common, and are elementwise.
constexpr std::size_t elementwise_families = 5;

const Names* family_of(std::string_view op) {
  const auto found = std::ranges::find_if(
      families, [&](const Names& ops) { return std::ranges::count(ops, op) > 0; });
  return found == families.end() ? nullptr : &*found;
}

bool is_elementwise(std::string_view op) {
  const Names* family = family_of(op);
  return family != nullptr && family < &families[elementwise_families];
}

void bypass(Parts& parts, std::size_t place, std::size_t position, const Specimen& specimen) {
  const ModelNode gone = parts.model.nodes[place];
  const std::string& source = gone.in.at(position);
  const auto& types = specimen.transcript().types;
  require(types.contains(source) && types.contains(gone.out[0]) &&
              types.at(source) == types.at(gone.out[0]),
          "the type would change");
  const auto takes_data = [&](const ModelNode& node, std::size_t at) {
    return at == 0 || takes_any_rank(node.op, at);
  };
  require(parts.all_uses(gone.out[0], takes_data), "a parameter would change");
  for (ModelNode& node : parts.model.nodes) std::ranges::replace(node.in, gone.out[0], source);
  // An input is no output, and nothing is one twice.
  if (!specimen.maker_of(source) || std::ranges::count(parts.model.outputs, source) > 0) {
    std::erase(parts.model.outputs, gone.out[0]);
  } else {
    std::ranges::replace(parts.model.outputs, gone.out[0], source);
  }
}

bool drop_a_node(Shrinking& shrinking) {
  const ModelForm model = shrinking.parts().model;
  for (const ModelNode& node : model.nodes) {
    for (const std::string& name : node.out) {
      if (!name.empty() && shrinking.attempt([&](Parts& parts) { parts.model.outputs = {name}; }))
        return true;
    }
  }
  for (const std::string& name : model.outputs) {
    if (shrinking.attempt([&](Parts& parts) { std::erase(parts.model.outputs, name); }))
      return true;
  }
  if (model.nodes.size() == 1) return false;

  std::optional<ByName<Listed>> values;
  for (std::size_t place = model.nodes.size(); place-- > 0;) {
    for (const bool as_constants : {false, true}) {
      if (shrinking.attempt([&](Parts& parts) {
            if (!values) values = true_values(shrinking.specimen().transcript());
            parts.cut(place, shrinking.specimen(), *values, as_constants);
          }))
        return true;
    }
  }
  for (std::size_t place = 0; place < model.nodes.size(); ++place) {
    for (std::size_t position = 0;
         position < std::min<std::size_t>(model.nodes[place].in.size(), 2); ++position) {
      if (shrinking.attempt(
              [&](Parts& parts) { bypass(parts, place, position, shrinking.specimen()); }))
        return true;
    }
  }
  return false;
}

/// The plainest value of each item of a list.
std::optional<double> neutral_item(std::string_view attribute) {
  if (attribute == "pads" || attribute == "output_padding") return 0;
  if (attribute == "strides" || attribute == "dilations" || attribute == "kernel_shape") return 1;
  return std::nullopt;
}

void simplify_attribute(Shrinking& shrinking, std::size_t place, const std::string& key,
                        const Value& json) {
  const auto attempt = [&](const std::function<void(Dict&)>& edit) {
    return shrinking.attempt([&](Parts& parts) { edit(parts.model.nodes.at(place).attrs); });
  };
  if (attempt([&](Dict& attrs) { attrs.erase(key); })) return;
  if (json.is<double>() && key == "axis" && json.as_number() < 0) {
    for (int axis = 0;
         axis < Shape::max_rank && !attempt([&](Dict& attrs) { attrs.set(key, axis); });)
      ++axis;
  }
  if (json == Value("SAME_LOWER")) attempt([&](Dict& attrs) { attrs.set(key, "SAME_UPPER"); });
  const std::optional<double> neutral = neutral_item(key);
  if (!neutral || !json.is<List>()) return;
  List items = json.as_list();
  for (Value& item : items) {
    for (const double simpler : {*neutral, *neutral + 1}) {
      if (item.as_number() <= simpler) break;
      const Value before = std::exchange(item, simpler);
      if (!attempt([&](Dict& attrs) { attrs.set(key, items); })) item = before;
    }
  }
}

void simplify_node(Shrinking& shrinking, std::size_t place) {
  const ModelNode node = shrinking.parts().model.nodes[place];
  const auto attempt = [&](const std::function<void(ModelNode&)>& edit) {
    return shrinking.attempt([&](Parts& parts) {
      ModelNode& edited = parts.model.nodes.at(place);
      edit(edited);
      for (Names* names : {&edited.in, &edited.out}) {
        while (!names->empty() && names->back().empty()) names->pop_back();
      }
    });
  };
  if (const Names* family = family_of(node.op)) {
    for (const std::string& plain :
         std::span(*family).first(std::min(family->size(), plain_ops_of_a_family))) {
      if (plain == node.op) break;
      if (attempt([&](ModelNode& edited) {
            require(
                !is_elementwise(plain) || edited.in.size() == (family == families.data() ? 1 : 2),
                "it has other inputs");
            const auto& types = shrinking.specimen().transcript().types;
            require(std::ranges::all_of(edited.in,
                                        [&](const auto& name) {
                                          return !is_elementwise(plain) ||
                                                 types.at(name) == types.at(edited.in[0]);
                                        }) &&
                        (dtype_for(types.at(edited.in[0])) != DType::int32 ||
                         (plain != "Relu" && lowering::range_of(types.at(edited.in[0]))[0] < -128)),
                    "it may not take that type");
            edited.op = plain;
            if (is_elementwise(plain)) edited.attrs = {};
            require(plain != "ReduceMean" || dtype_for(types.at(edited.in[0])) == DType::float32,
                    "ONNX does not say how it rounds");
            require(plain != "AveragePool", "it has fewer attributes in some opsets");
            for (const char* key : {"p", "count_include_pad"}) edited.attrs.erase(key);
          }))
        return;
    }
  }
  const auto is_computed = [&](std::size_t at) {
    return shrinking.specimen().maker_of(node.in[at]).has_value();
  };
  if (is_elementwise(node.op) && node.in.size() == 2 && node.op != "Pow" && !is_computed(0) &&
      is_computed(1) && attempt([](ModelNode& edited) { std::ranges::reverse(edited.in); }))
    return;
  if (node.in.size() > 1 && attempt([](ModelNode& edited) { edited.in.pop_back(); })) return;
  // Most ops need all that come before an input that they are given.
  static const std::set<std::string_view> with_gaps{"Clip",  "RNN", "GRU",         "LSTM",
                                                    "Slice", "Pad", "ConvInteger", "MatMulInteger"};
  for (std::size_t i = 1; i < node.in.size() && with_gaps.contains(node.op); ++i) {
    if (attempt([&](ModelNode& edited) { edited.in.at(i).clear(); })) return;
  }
  if (node.out.size() > 1 && node.op != "TopK" && node.op != "DynamicQuantizeLinear" &&
      node.op != "Attention" && node.op != "CausalConvWithState" &&
      attempt([](ModelNode& edited) { edited.out.pop_back(); }))
    return;
  for (const auto& [key, json] : node.attrs) simplify_attribute(shrinking, place, key, json);
}

}  // namespace

bool takes_any_rank(std::string_view op, std::size_t position) {
  if (is_elementwise(op) || op == "Where" || op == "MatMul" || op == "BitShift") return true;
  static const std::set<std::string_view> of_one{
      "Cast",   "CastLike", "Clip",           "Dropout",         "Expand",  "Flatten", "IsInf",
      "IsNaN",  "Not",      "BitwiseNot",     "Reshape",         "Shape",   "Size",    "Unsqueeze",
      "ArgMax", "ArgMin",   "Softmax",        "LogSoftmax",      "Hardmax", "CumSum",  "Gather",
      "TopK",   "Split",    "QuantizeLinear", "DequantizeLinear"};
  return position == 0 && (of_one.contains(op) || op.starts_with("Reduce"));
}

void drop_nodes(Shrinking& shrinking) {
  while (drop_a_node(shrinking)) {
  }
}

void simplify_nodes(Shrinking& shrinking) {
  for (std::size_t place = 0; place < shrinking.parts().model.nodes.size(); ++place)
    simplify_node(shrinking, place);
}

}  // namespace lockstep::fuzz
