#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Ops that can stand in for each other. The first is the plainest, and takes the place of another
/// wherever the fault allows, so that one cause has one name.
const std::vector<Names> families{
    // clang-format off
    {"Neg", "Relu", "Abs", "Sigmoid", "Tanh", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh",
     "Ceil", "Celu", "Cos", "Cosh", "Elu", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish",
     "LeakyRelu", "Log", "Mish", "Reciprocal", "Round", "Selu", "Shrink", "Sign", "Sin", "Sinh",
     "Softplus", "Softsign", "Sqrt", "Swish", "Tan", "ThresholdedRelu", "Identity"},
    // clang-format on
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

bool has_output(const ModelParts& parts, const std::string& name) {
  return std::ranges::count(parts.definition.body.outputs, name, &Port::name) > 0;
}

void drop_output(ModelParts& parts, const std::string& name) {
  std::erase_if(parts.definition.body.outputs, [&](const Port& port) { return port.name == name; });
}

/// Gives a node's results as tensors, with their true values, in the node's place.
void cut(ModelEditor& editor, ModelParts& parts, const Node& node, bool as_constants) {
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    parts.set_tensor(name, {editor.model().value(name).type, editor.true_values().at(name)},
                     as_constants);
    drop_output(parts, name);
  }
}

/// Hands an input of the node to those that take its first result.
void bypass(ModelParts& parts, const Node& gone, std::size_t position, const OnnxModel& model) {
  require(position < gone.inputs.size(), "it has no such input");
  const std::string& source = gone.inputs[position];
  const std::string& result = gone.outputs[0];
  const auto& types = model.reference()->types;
  require(types.contains(source) && types.contains(result) && types.at(source) == types.at(result),
          "the type would change");
  const auto takes_data = [&](const Node& node, std::size_t at) {
    return at == 0 || takes_any_rank(node.op, at);
  };
  require(all_uses(parts, result, takes_data), "a parameter would change");
  for (Node& node : parts.definition.body.nodes) std::ranges::replace(node.inputs, result, source);
  // An input is no output, and nothing is an output twice.
  if (has_output(parts, result) && !parts.tensor(source) && !has_output(parts, source))
    parts.definition.body.outputs.push_back({source});
  drop_output(parts, result);
}

/// Calls `visit` for each node that is still there when its turn comes, with a copy of that node.
void for_each_node(ModelEditor& editor, const std::function<void(const Node&)>& visit) {
  for (const std::string& name : collect<std::string>(editor.model().nodes(), &Node::name)) {
    const std::vector<Node>& nodes = editor.model().nodes();
    if (const auto node = std::ranges::find(nodes, name, &Node::name); node != nodes.end())
      visit(Node(*node));
  }
}

/// Tries edits of one node.
struct NodeEditor {
  bool attempt(const std::function<void(Node&)>& edit) const {
    return editor.attempt([&](ModelParts& parts) {
      Node& edited = *std::ranges::find(parts.definition.body.nodes, node.name, &Node::name);
      edit(edited);
      for (Names* names : {&edited.inputs, &edited.outputs}) {
        while (!names->empty() && names->back().empty()) names->pop_back();
      }
    });
  }

  ModelEditor& editor;
  const Node& node;
};

/// The plainest value of each item of a list.
std::optional<std::int64_t> neutral_item(std::string_view attribute) {
  if (attribute == "pads" || attribute == "output_padding") return 0;
  if (attribute == "strides" || attribute == "dilations" || attribute == "kernel_shape") return 1;
  return std::nullopt;
}

void simplify_attribute(const NodeEditor& editor, const std::string& key,
                        lowering::Attribute attribute) {
  if (editor.attempt([&](Node& node) { node.attributes.erase(key); })) return;
  const auto attempt_with = [&](auto& item, auto simpler) {
    const auto before = std::exchange(item, simpler);
    const bool is_kept = editor.attempt([&](Node& node) { node.attributes[key] = attribute; });
    if (!is_kept) item = before;
    return is_kept;
  };
  for (std::int64_t& item : attribute.integers) {
    for (int axis = 0; key == "axis" && item < 0 && axis < Shape::max_rank; ++axis)
      attempt_with(item, axis);
    const std::optional<std::int64_t> neutral = neutral_item(key);
    for (const int more : {0, 1}) {
      if (neutral && item > *neutral + more) attempt_with(item, *neutral + more);
    }
  }
  if (attribute.texts == Names{"SAME_LOWER"}) attempt_with(attribute.texts[0], "SAME_UPPER");
}

/// Throws InvalidArgument unless the plainer op of the node's family takes the node's inputs.
void replace_op(Node& node, const std::string& plain, const OnnxModel& model) {
  const auto& types = model.reference()->types;
  const ElementType type = types.at(node.inputs.at(0));
  if (is_elementwise(plain)) {
    require(node.inputs.size() == (family_of(plain) == families.data() ? 1 : 2),
            "it has other inputs");
    require(types.at(node.inputs.back()) == type, "its inputs have two types");
    node.attributes.clear();
  }
  require(
      dtype_for(type) != DType::int32 || (plain != "Relu" && lowering::range_of(type)[0] < -128),
      "it may not take that type");
  require(plain != "ReduceMean" || dtype_for(type) == DType::float32,
          "ONNX does not say how it rounds");
  require(plain != "AveragePool", "it has fewer attributes in some opsets");
  node.op = plain;
  for (const char* key : {"p", "count_include_pad"}) node.attributes.erase(key);
}

void simplify_node(ModelEditor& model, const Node& node) {
  const NodeEditor editor{model, node};
  const Names* family = family_of(node.op);
  for (std::size_t i = 0;
       family != nullptr && i < plain_ops_of_a_family && family->at(i) != node.op; ++i) {
    if (editor.attempt([&](Node& edited) { replace_op(edited, family->at(i), model.model()); }))
      return;
  }
  const auto is_computed = [&](std::size_t at) { return !model.parts().tensor(node.inputs[at]); };
  if (is_elementwise(node.op) && node.inputs.size() == 2 && node.op != "Pow" && !is_computed(0) &&
      is_computed(1) && editor.attempt([](Node& edited) { std::ranges::reverse(edited.inputs); }))
    return;
  if (node.inputs.size() > 1 && editor.attempt([](Node& edited) { edited.inputs.pop_back(); }))
    return;
  // Most ops need all that come before an input that they are given.
  static const std::set<std::string_view> with_gaps{"Clip",  "RNN", "GRU",         "LSTM",
                                                    "Slice", "Pad", "ConvInteger", "MatMulInteger"};
  for (std::size_t i = 1; i < node.inputs.size() && with_gaps.contains(node.op); ++i) {
    if (!node.inputs[i].empty() && editor.attempt([&](Node& edited) { edited.inputs[i].clear(); }))
      return;
  }
  if (node.outputs.size() > 1 && node.op != "TopK" && node.op != "DynamicQuantizeLinear" &&
      node.op != "Attention" && node.op != "CausalConvWithState" &&
      editor.attempt([](Node& edited) { edited.outputs.pop_back(); }))
    return;
  for (const auto& [key, attribute] : node.attributes) simplify_attribute(editor, key, attribute);
}

void drop_nodes(ModelEditor& editor) {
  for_each_node(editor, [&](const Node& node) {
    for (const std::string& name : node.outputs) {
      if (!name.empty())
        editor.attempt([&](ModelParts& parts) { parts.definition.body.outputs = {{name}}; });
    }
  });
  for (const Port& output : std::vector(editor.parts().definition.body.outputs))
    editor.attempt([&](ModelParts& parts) { drop_output(parts, output.name); });
  for_each_node(editor, [&](const Node& node) {
    for (const int way : {0, 1, 2, 3}) {
      if (editor.attempt([&](ModelParts& parts) {
            way < 2 ? cut(editor, parts, node, way == 1)
                    : bypass(parts, node, way - 2, editor.model());
          }))
        return;
    }
  });
}

void simplify_nodes(ModelEditor& editor) {
  for_each_node(editor, [&](const Node& node) { simplify_node(editor, node); });
}

bool is_same_fault(const Finding& one, const Finding& other) {
  if (one.nodes.empty()) return one.same_fault(other);
  if (one.needs_optimiser && one.needs_optimiser != other.needs_optimiser) return false;
  const auto is_wrong_result = [](const Finding& each) {
    return each.kind == Fault::value || each.kind == Fault::shape;
  };
  // A node that fails is often only the first to be given a wrong result.
  if (is_wrong_result(other))
    return is_wrong_result(one) ||
           (one.kind == Fault::error && other.nodes.size() < one.nodes.size());
  return one.kind == other.kind && (one.kind != Fault::error || one.says_the_same(other));
}

/// The values that the nodes of these names take.
std::set<std::string> used_by(const ModelEditor& editor, const std::set<std::string>& names) {
  std::set<std::string> used;
  for (const Node& node : editor.model().nodes()) {
    if (names.contains(node.name)) used.merge(lowering::uses_of(node));
  }
  used.erase("");
  return used;
}

/// Keeps the nodes of these names, and gives the results of all others as tensors.
bool keep_only(ModelEditor& editor, const std::set<std::string>& kept) {
  return editor.attempt([&](ModelParts& parts) {
    const std::set<std::string> varying = parts.varying_values();
    std::vector<Port>& outputs = parts.definition.body.outputs;
    outputs.clear();
    const std::set<std::string> used = used_by(editor, kept);
    for (const Node& node : editor.model().nodes()) {
      for (const std::string& name : node.outputs) {
        if (kept.contains(node.name) && !name.empty() && !used.contains(name))
          outputs.push_back({name});
      }
      const auto is_used = [&](const std::string& name) { return used.contains(name); };
      if (!kept.contains(node.name) && std::ranges::any_of(node.outputs, is_used))
        cut(editor, parts, node, !varying.contains(node.name));
    }
  });
}

/// Of a network, it keeps just the nodes that are to blame, with as few around them as will do.
bool isolate(ModelEditor& editor, std::set<std::string> kept) {
  for (int margin = 0; margin < 4 && !kept.empty(); ++margin) {
    if (keep_only(editor, kept)) return true;
    kept.merge(used_by(editor, kept));
  }
  if (!editor.attempt([](ModelParts&) {})) return false;
  // A refusal names no node. Halving comes near it much sooner than dropping one node at a time.
  const auto count = [&] { return std::ssize(editor.model().nodes()); };
  drop_runs(count, 3, [&](std::int64_t first, std::int64_t end) {
    Names names = collect<std::string>(editor.model().nodes(), &Node::name);
    names.erase(names.begin() + first, names.begin() + end);
    return keep_only(editor, {names.begin(), names.end()});
  });
  return true;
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

void ModelEditor::refresh() {
  model_.emplace(*shrinker_.best().test_case.model);
  true_values_.reset();
  if (!is_strict_) is_strict_ = model_->is_strictly_valid();
}

const ByName<Listed>& ModelEditor::true_values() {
  return true_values_ ? *true_values_ : true_values_.emplace(model_->true_values());
}

Names ModelEditor::tensors() const {
  Names names = collect<std::string>(parts().inputs, &Input::name);
  for (const auto& [name, constant] : parts().definition.body.constants) names.push_back(name);
  return names;
}

bool ModelEditor::attempt(const std::function<void(ModelParts&)>& edit) {
  const bool is_kept = shrinker_.attempt([&] {
    ModelParts edited = parts();
    edit(edited);
    edited.prune();
    std::ranges::sort(edited.inputs, {}, &Input::name);
    Case candidate = case_with_nodes(edited);
    const Case& best = shrinker_.best().test_case;
    std::tie(candidate.name, candidate.note, candidate.settings) =
        std::tie(best.name, best.note, best.settings);
    require(!candidate.graph.inputs().empty(), "it has no tensor");
    const OnnxModel model(*candidate.model);
    model.reference();
    model.check_guards();
    require(!*is_strict_ || model.is_strictly_valid(), "it breaks a rule of ONNX");
    return candidate;
  });
  if (is_kept) refresh();
  return is_kept;
}

bool all_uses(const ModelParts& parts, const std::string& name,
              const std::function<bool(const Node&, std::size_t)>& holds) {
  return std::ranges::all_of(parts.definition.body.nodes, [&](const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == name && !holds(node, i)) return false;
    }
    // A branch has rules of its own.
    return node.op != "If" || !lowering::uses_of(node).contains(name);
  });
}

Shrunk shrink_model(const Check& check, const Case& test_case, const Finding& finding,
                    const ShrinkOptions& options) {
  Case start = test_case;
  std::set<std::string> culprits;
  if (!test_case.has_nodes()) {
    const ModelParts whole = OnnxModel(*test_case.model).without_functions();
    start = case_with_nodes(whole);
    std::tie(start.name, start.settings) = std::tie(test_case.name, test_case.settings);
    // In a case, each node goes by its first result.
    for (const Node& node : whole.definition.body.nodes) {
      const auto is_it = [&](const std::string& name) {
        return node.name == name || node.name.starts_with(name + "/");
      };
      if (std::ranges::any_of(finding.nodes, is_it))
        culprits.insert(*std::ranges::find_if_not(node.outputs, &std::string::empty));
    }
  }
  // Any model can be cut to one row or column, where a known fault would take the place of its own.
  const auto is_gained = [&](const std::string& trait) {
    return test_case.has_nodes() && trait.starts_with("one_") && !finding.took_all({trait});
  };
  Shrinker shrinker(check, {start, finding}, options,
                    [&](const Case&, const Finding& found, const Finding& best) {
                      return is_same_fault(best, found) &&
                                     std::ranges::none_of(found.paths, is_gained)
                                 ? std::optional(found)
                                 : std::nullopt;
                    });
  ModelEditor editor(shrinker);
  require(start.model == test_case.model || isolate(editor, culprits),
          "the fault does not show in a part of the model, so it cannot be shrunk");
  const auto try_edits = [&](void (*pass)(ModelEditor&)) { pass(editor); };
  do {
    shrinker.run(std::array{drop_nodes, simplify_declarations, simplify_nodes, shrink_shapes},
                 try_edits);
  } while (shrinker.run(std::array{simplify_values}, try_edits));
  return shrinker.best();
}

}  // namespace lockstep::fuzz
