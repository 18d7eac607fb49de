#include <filesystem>

#include "common/base/files.h"
#include "common/onnx/export/files.h"
#include "common/onnx/protos.h"

namespace lockstep::exporting {
namespace {

using TensorVisit = std::function<void(onnx::TensorProto&)>;

void for_each_tensor(onnx::GraphProto& graph, const TensorVisit& visit) {
  for (onnx::TensorProto& weight : *graph.mutable_initializer()) visit(weight);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
      if (attribute.has_g()) for_each_tensor(*attribute.mutable_g(), visit);
    }
  }
}

/// An engine refuses a link that leaves the folder, as those of Hugging Face's cache do. So this
/// has each location name the real file, and gives the folder that holds them all.
std::string resolve_locations(onnx::GraphProto& graph, const std::filesystem::path& folder) {
  std::vector<std::pair<std::string*, std::filesystem::path>> files;
  for_each_tensor(graph, [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (auto& entry : *tensor.mutable_external_data()) {
      if (entry.key() != "location") continue;
      std::error_code error;
      files.emplace_back(entry.mutable_value(),
                         std::filesystem::canonical(folder / entry.value(), error));
      require(!error, "cannot read its data from {}: {}", quote(entry.value()), error.message());
    }
  });
  if (files.empty()) return "";
  std::filesystem::path common = files.front().second.parent_path();
  for (const auto& [location, file] : files) {
    while (!file.string().starts_with((common / "").string())) common = common.parent_path();
  }
  for (const auto& [location, file] : files) *location = file.lexically_relative(common);
  return common;
}

std::string edited(const std::string& path, const std::function<void(onnx::ModelProto&)>& edit) {
  return decode_file(
      path,
      [&](std::string_view bytes) {
        onnx::ModelProto model = lowering::parse_model(bytes);
        edit(model);
        return lowering::bytes_of_model(model);
      },
      INT32_MAX);
}

}  // namespace

EditedModel with_outputs(const std::string& path, const std::vector<Port>& outputs,
                         ExternalData data) {
  const auto folders = lowering::DataFolders::of(path);
  EditedModel result;
  result.bytes = edited(path, [&](onnx::ModelProto& model) {
    onnx::GraphProto& graph = *model.mutable_graph();
    for (const Port& port : outputs) lowering::fill(*graph.add_output(), port);
    if (data == ExternalData::left_in_files) {
      result.data_folder = resolve_locations(graph, folders.own);
    } else {
      for_each_tensor(graph, [&](onnx::TensorProto& tensor) {
        lowering::take_in_external_data(tensor, folders);
      });
    }
  });
  return result;
}

std::string with_only_outputs(const std::string& path, const std::vector<std::string>& names) {
  onnx::ModelProto model =
      lowering::parse_model(with_outputs(path, {}, ExternalData::taken_in).bytes);
  model.mutable_graph()->clear_output();
  for (const std::string& name : names) model.mutable_graph()->add_output()->set_name(name);
  return lowering::bytes_of_model(model);
}

std::string without_functions(const std::string& path) {
  return edited(path, lowering::inline_functions);
}

}  // namespace lockstep::exporting
