#include "common/base/files.h"
#include "common/onnx/export/files.h"
#include "common/onnx/protos.h"

namespace lockstep::exporting {
namespace {

void take_in_all_data(onnx::GraphProto& graph, const lowering::DataFolders& folders) {
  for (onnx::TensorProto& weight : *graph.mutable_initializer())
    lowering::take_in_external_data(weight, folders);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) lowering::take_in_external_data(*attribute.mutable_t(), folders);
      if (attribute.has_g()) take_in_all_data(*attribute.mutable_g(), folders);
    }
  }
}

std::string edited(const std::string& path, const std::function<void(onnx::ModelProto&)>& edit) {
  return decode_file(
      path,
      [&](std::string_view bytes) {
        onnx::ModelProto model = lowering::parse_model(bytes);
        edit(model);
        take_in_all_data(*model.mutable_graph(), lowering::DataFolders::of(path));
        return lowering::bytes_of_model(model);
      },
      INT32_MAX);
}

}  // namespace

std::string with_outputs(const std::string& path, const std::vector<Port>& outputs) {
  return edited(path, [&](onnx::ModelProto& model) {
    for (const Port& port : outputs) lowering::fill(*model.mutable_graph()->add_output(), port);
  });
}

std::string without_functions(const std::string& path) {
  return edited(path, lowering::inline_functions);
}

}  // namespace lockstep::exporting
