#include "common/base/text.h"
#include "common/onnx/protos.h"

namespace lockstep::lowering {
namespace {

using Functions = std::map<std::string, const onnx::FunctionProto*>;
using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// One call of a function.
class Expansion {
 public:
  Expansion(const onnx::NodeProto& call, const onnx::FunctionProto& function)
      : prefix_(name_of(call) + "/") {
    for (int i = 0; i < function.input_size(); ++i)
      outer_names_[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
      if (!call.output(i).empty()) outer_names_[function.output(i)] = call.output(i);
    }
    for (const onnx::AttributeProto& each : defaults_of(function)) attributes_[each.name()] = each;
    for (const onnx::AttributeProto& each : call.attribute()) attributes_[each.name()] = each;
  }

  void adopt(onnx::NodeProto& node) const {
    node.set_name(prefix_ + name_of(node));
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    const auto written = std::move(*node.mutable_attribute());
    node.clear_attribute();
    for (const onnx::AttributeProto& each : written) {
      if (each.ref_attr_name().empty()) {
        onnx::AttributeProto& kept = *node.add_attribute() = each;
        if (kept.has_g()) adopt(*kept.mutable_g());
      } else if (attributes_.contains(each.ref_attr_name())) {
        (*node.add_attribute() = attributes_.at(each.ref_attr_name())).set_name(each.name());
      }
    }
  }

 private:
  void adopt(onnx::GraphProto& branch) const {
    for (onnx::NodeProto& node : *branch.mutable_node()) adopt(node);
    for (auto& constant : *branch.mutable_initializer()) rename(*constant.mutable_name());
    for (auto& output : *branch.mutable_output()) rename(*output.mutable_name());
    branch.clear_value_info();
  }

  void rename(std::string& name) const {
    name = outer_names_.contains(name) ? outer_names_.at(name) : prefix_ + name;
  }

  std::string prefix_;
  std::map<std::string, std::string> outer_names_{{"", ""}};
  std::map<std::string, onnx::AttributeProto> attributes_;
};

/// An import has bounded only the branches that it took.
struct Allowance {
  int depth = max_depth;
  std::int64_t nodes = max_nodes;
};

void expand(NodeList nodes, const Functions& functions, NodeList& into, Allowance& left) {
  require(--left.depth >= -1, "functions or branches nest over {} deep", max_depth);
  for (onnx::NodeProto& node : nodes) {
    require(--left.nodes >= 0, "the model has over {} nodes", max_nodes);
    if (const auto called = functions.find(op_of(node)); called != functions.end()) {
      const Expansion expansion(node, *called->second);
      NodeList body = called->second->node();
      for (onnx::NodeProto& inner : body) expansion.adopt(inner);
      expand(std::move(body), functions, into, left);
      continue;
    }
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (!attribute.has_g()) continue;
      NodeList& branch = *attribute.mutable_g()->mutable_node();
      expand(std::exchange(branch, {}), functions, branch, left);
    }
    *into.Add() = std::move(node);
  }
  ++left.depth;
}

}  // namespace

void inline_functions(onnx::ModelProto& model) {
  Functions functions;
  for (const onnx::FunctionProto& each : model.functions()) functions[op_of(each)] = &each;
  NodeList& nodes = *model.mutable_graph()->mutable_node();
  Allowance left;
  expand(std::exchange(nodes, {}), functions, nodes, left);
  model.clear_functions();
}

}  // namespace lockstep::lowering
