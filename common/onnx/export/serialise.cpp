#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/onnx/export/writer.h"
#include "common/onnx/protos.h"

void lockstep::lowering::fill(onnx::TensorProto& proto, const std::string& name,
                              const Constant& constant) {
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(number_of_type(constant.type)));
  for (const std::int64_t size : constant.values->shape()) proto.add_dims(size);
  proto.set_raw_data(format_of(constant.type).encode(*constant.values));
}

namespace lockstep::exporting {
namespace {

constexpr std::int64_t ir_version = 9;

void fill(onnx::ValueInfoProto& proto, const Port& port) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(lowering::number_of_type(port.type)));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const std::int64_t size : port.fixed_shape().value_or(Shape()))
    shape.add_dim()->set_dim_value(size);
}

void fill(onnx::AttributeProto& proto, const std::string& name, const Attribute& attribute) {
  using Proto = onnx::AttributeProto;
  proto.set_name(name);
  if (attribute.is_list) {
    proto.set_type(Proto::INTS);
    for (const std::int64_t value : attribute.integers) proto.add_ints(value);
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

}  // namespace

std::string serialised(const lowering::Body& body) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.set_producer_name("lockstep");
  model.add_opset_import()->set_version(opset);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("graph");
  for (const Port& port : body.inputs) fill(*graph.add_input(), port);
  for (const Port& port : body.outputs) fill(*graph.add_output(), port);
  for (const auto& [name, constant] : body.constants)
    lowering::fill(*graph.add_initializer(), name, constant);
  for (const lowering::Node& node : body.nodes) {
    onnx::NodeProto& proto = *graph.add_node();
    proto.set_name(node.name);
    proto.set_op_type(node.op);
    for (const std::string& input : node.inputs) proto.add_input(input);
    for (const std::string& output : node.outputs) proto.add_output(output);
    for (const auto& [name, attribute] : node.attributes)
      fill(*proto.add_attribute(), name, attribute);
  }
  require(model.ByteSizeLong() <= INT32_MAX, "the model would be above protobuf's limit of 2 GiB");
  return model.SerializeAsString();
}

}  // namespace lockstep::exporting
