#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/onnx/export/files.h"
#include "common/onnx/protos.h"

namespace lockstep::lowering {

void fill(onnx::TensorProto& proto, const std::string& name, const Constant& constant) {
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(number_of_type(constant.type)));
  for (const std::int64_t size : constant.values->shape()) proto.add_dims(size);
  proto.set_raw_data(encode_constant(constant));
}

void fill(onnx::ValueInfoProto& proto, const Port& port) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(number_of_type(port.type)));
  if (!port.axes) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const Port::Axis& axis : *port.axes) {
    onnx::TensorShapeProto::Dimension& written = *shape.add_dim();
    if (axis.size) written.set_dim_value(*axis.size);
    if (!axis.size && !axis.name.empty()) written.set_dim_param(axis.name);
  }
}

std::string bytes_of_model(const onnx::ModelProto& model) {
  require(model.ByteSizeLong() <= INT32_MAX, "the model would be above protobuf's limit of 2 GiB");
  return model.SerializeAsString();
}

}  // namespace lockstep::lowering

namespace lockstep::exporting {
namespace {

/// That of the ONNX release which brought the opset.
std::int64_t ir_version_for(std::int64_t version) {
  constexpr std::array first_opsets{10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 4 + std::ranges::count_if(first_opsets, [=](int first) { return first <= version; });
}

void write_graph(onnx::GraphProto& graph, const std::string& name, const lowering::Body& body);

void write_attribute(onnx::AttributeProto& proto, const std::string& name,
                     const lowering::Attribute& attribute) {
  using Proto = onnx::AttributeProto;
  proto.set_name(name);
  if (attribute.tensor) {
    proto.set_type(Proto::TENSOR);
    lowering::fill(*proto.mutable_t(), "", *attribute.tensor);
  } else if (attribute.body) {
    proto.set_type(Proto::GRAPH);
    write_graph(*proto.mutable_g(), name, *attribute.body);
  } else if (attribute.is_list) {
    proto.set_type(!attribute.numbers.empty() ? Proto::FLOATS
                   : !attribute.texts.empty() ? Proto::STRINGS
                                              : Proto::INTS);
    for (const std::int64_t value : attribute.integers) proto.add_ints(value);
    for (const double value : attribute.numbers) proto.add_floats(to_float(value));
    for (const std::string& value : attribute.texts) proto.add_strings(value);
  } else if (!attribute.integers.empty()) {
    proto.set_type(Proto::INT);
    proto.set_i(attribute.integers[0]);
  } else if (!attribute.numbers.empty()) {
    proto.set_type(Proto::FLOAT);
    proto.set_f(to_float(attribute.numbers[0]));
  } else {
    proto.set_type(Proto::STRING);
    proto.set_s(attribute.texts.at(0));
  }
}

void write_graph(onnx::GraphProto& graph, const std::string& name, const lowering::Body& body) {
  graph.set_name(name);
  for (const Port& port : body.inputs) lowering::fill(*graph.add_input(), port);
  for (const Port& port : body.outputs) lowering::fill(*graph.add_output(), port);
  for (const auto& [weight, constant] : body.constants)
    lowering::fill(*graph.add_initializer(), weight, constant);
  for (const lowering::Node& node : body.nodes) {
    onnx::NodeProto& proto = *graph.add_node();
    proto.set_name(node.name);
    const std::size_t dot = node.op.rfind('.');
    if (dot != std::string::npos) proto.set_domain(node.op.substr(0, dot));
    proto.set_op_type(node.op.substr(dot + 1));
    for (const std::string& input : node.inputs) proto.add_input(input);
    for (const std::string& output : node.outputs) proto.add_output(output);
    for (const auto& [key, attribute] : node.attributes)
      write_attribute(*proto.add_attribute(), key, attribute);
  }
}

void add_domains(const onnx::GraphProto& graph, std::set<std::string>& domains) {
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.has_domain()) domains.insert(node.domain());
    for (const onnx::AttributeProto& attribute : node.attribute())
      add_domains(attribute.g(), domains);
  }
}

}  // namespace

std::string serialised(const lowering::Body& body, std::int64_t opset) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version_for(opset));
  model.set_producer_name("lockstep");
  model.add_opset_import()->set_version(opset);
  write_graph(*model.mutable_graph(), "graph", body);
  std::set<std::string> domains;
  add_domains(model.graph(), domains);
  for (const std::string& domain : domains) {
    onnx::OperatorSetIdProto& imported = *model.add_opset_import();
    imported.set_domain(domain);
    imported.set_version(1);
  }
  return lowering::bytes_of_model(model);
}

}  // namespace lockstep::exporting
