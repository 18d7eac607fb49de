#include "common/base/files.h"
#include "common/onnx/protos.h"

namespace lockstep::lowering {
namespace {

constexpr std::array float_types{ElementType::float32, ElementType::float16, ElementType::bfloat16,
                                 ElementType::float64};

// Most of a node's floats share one type. These have their own.
bool keeps_input_type(const std::string& op, int position) {
  return op == "OneHot" ? position < 2
                        : position > 0 && (op == "Resize" || op == "Upsample" || op == "Dropout");
}
bool keeps_output_type(const std::string& op, int position) {
  return op == "LayerNormalization" && position > 0;
}

/// A value keeps its name in the type that it had, and has another name in each other type. Those
/// that some node takes are made by casts, or for a weight are written so.
class Retyper {
 public:
  using Names = std::set<std::string>;

  Retyper(const ModelGraph& imported, const std::map<std::string, ElementType>& nodes,
          DataFolders folders)
      : imported_(imported), nodes_(nodes), folders_(std::move(folders)) {}

  /// Gives the names that it takes from outside.
  Names retype(onnx::GraphProto& graph) {
    Names wanted;
    for (onnx::NodeProto& node : *graph.mutable_node()) retype(node, wanted);
    for (const onnx::ValueInfoProto& output : graph.output()) wanted.insert(output.name());

    auto nodes = std::exchange(*graph.mutable_node(), {});
    auto constants = std::exchange(*graph.mutable_initializer(), {});
    Names inputs;
    for (const onnx::ValueInfoProto& input : graph.input()) {
      inputs.insert(input.name());
      add_casts(input.name(), graph, wanted);
    }
    for (onnx::TensorProto& constant : constants) {
      take_in_external_data(constant, folders_);
      // The default of an input must stay one.
      if (inputs.contains(constant.name()) || add_copies(constant.name(), constant, graph, wanted))
        *graph.add_initializer() = std::move(constant);
    }
    for (onnx::NodeProto& node : nodes) {
      const bool is_weight = node.op_type() == "Constant" && node.output_size() == 1 &&
                             node.attribute_size() == 1 && node.attribute(0).has_t();
      if (is_weight && !add_copies(node.output(0), node.attribute(0).t(), graph, wanted)) continue;
      for (const std::string& output : (*graph.add_node() = std::move(node)).output())
        add_casts(output, graph, wanted);
    }
    return wanted;
  }

 private:
  /// "" for a value that is no float, or that the import never met.
  std::string version(const std::string& value, ElementType type) {
    const auto own = imported_.types.find(value);
    if (value.empty() || own == imported_.types.end() || dtype_for(own->second) != DType::float32)
      return "";
    if (own->second == type) return value;
    std::string name = fmt::format("{}_as_{}", value, lockstep::name_of(type));
    while (imported_.types.contains(name)) name += '_';
    originals_[name] = value;
    return name;
  }

  std::optional<ElementType> type_for(const onnx::NodeProto& node) const {
    const auto chosen = nodes_.find(name_of(node));
    // A branch that was not taken may have a node of the same name.
    if (chosen == nodes_.end() || imported_.sources.at(chosen->first).op != op_of(node) ||
        std::ranges::none_of(node.output(),
                             [&](auto& name) { return imported_.types.contains(name); }))
      return std::nullopt;
    return chosen->second;
  }

  void retype(onnx::NodeProto& node, Names& wanted) {
    const std::string& op = node.op_type();
    if (const std::optional<ElementType> type = type_for(node)) {
      // Or it would go by the new name of its output.
      node.set_name(name_of(node));
      for (int i = 0; i < node.input_size(); ++i) {
        const std::string name = keeps_input_type(op, i) ? "" : version(node.input(i), *type);
        if (!name.empty()) node.set_input(i, name);
      }
      for (int i = 0; i < node.output_size(); ++i) {
        const std::string name = keeps_output_type(op, i) ? "" : version(node.output(i), *type);
        if (name.empty()) continue;
        made_as_[node.output(i)] = name;
        node.set_output(i, name);
        for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
          if (op == "Cast" && attribute.name() == "to") attribute.set_i(number_of_type(*type));
        }
      }
      if (*type != ElementType::float32) respell(node);
    } else if ((op == "Shape" || op == "Size") && node.input_size() == 1 &&
               made_as_.contains(node.input(0))) {
      node.set_input(0, made_as_[node.input(0)]);
    }
    wanted.insert(node.input().begin(), node.input().end());
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) take_in_external_data(*attribute.mutable_t(), folders_);
      if (!attribute.has_g()) continue;
      const auto outside = made_as_;
      wanted.merge(retype(*attribute.mutable_g()));
      made_as_ = outside;
    }
  }

  /// In halves, ONNX Runtime 1.26 fails to load a cast that changes nothing, and the `Pow` of a
  /// layer norm.
  void respell(onnx::NodeProto& node) const {
    if (imported_.sources.at(node.name()).is_square) {
      node.set_op_type("Mul");
      node.set_input(1, node.input(0));
    } else if (node.op_type() == "Cast" && originals_.contains(node.input(0)) &&
               originals_.contains(node.output(0))) {
      node.set_op_type("Identity");
      node.clear_attribute();
    }
  }

  void add_casts(const std::string& made, onnx::GraphProto& graph, Names& wanted) {
    wanted.erase(made);
    const std::string value = originals_.contains(made) ? originals_[made] : made;
    for (const ElementType type : float_types) {
      const std::string name = version(value, type);
      if (name.empty() || wanted.erase(name) == 0) continue;
      onnx::NodeProto& cast = *graph.add_node();
      cast.set_name(fmt::format("{}_to_{}", made, lockstep::name_of(type)));
      cast.set_op_type("Cast");
      cast.add_input(made);
      cast.add_output(name);
      onnx::AttributeProto& to = *cast.add_attribute();
      to.set_name("to");
      to.set_type(onnx::AttributeProto::INT);
      to.set_i(number_of_type(type));
    }
  }

  /// Says whether the weight is still wanted as it was.
  bool add_copies(const std::string& value, const onnx::TensorProto& weight,
                  onnx::GraphProto& graph, Names& wanted) {
    const bool stays = wanted.erase(value) > 0;
    for (const ElementType type : float_types) {
      const std::string name = version(value, type);
      if (!name.empty() && wanted.erase(name) > 0)
        fill(*graph.add_initializer(), name, {type, constant_of(weight, folders_).values});
    }
    return stays;
  }

  const ModelGraph& imported_;
  const std::map<std::string, ElementType>& nodes_;
  DataFolders folders_;
  /// By a version's name, and back for the one that its node gives.
  std::map<std::string, std::string> originals_;
  std::map<std::string, std::string> made_as_;
};

/// Before version 4 every weight had to be listed as an input, and none could be given.
void unlist_weights(onnx::ModelProto& model) {
  if (model.ir_version() >= 4) return;
  model.set_ir_version(4);
  std::set<std::string> weights;
  for (const onnx::TensorProto& weight : model.graph().initializer()) weights.insert(weight.name());
  for (auto& input : std::exchange(*model.mutable_graph()->mutable_input(), {})) {
    if (!weights.contains(input.name())) *model.mutable_graph()->add_input() = std::move(input);
  }
}

}  // namespace
}  // namespace lockstep::lowering

std::string lockstep::retyped_model(const std::string& path, const ModelGraph& imported,
                                    const std::map<std::string, ElementType>& nodes) {
  using namespace lowering;
  return decode_file(path, [&](std::string_view bytes) {
    onnx::ModelProto model = parse_model(bytes);
    inline_functions(model);
    unlist_weights(model);
    Retyper(imported, nodes, DataFolders::of(path)).retype(*model.mutable_graph());
    return bytes_of_model(model);
  });
}
