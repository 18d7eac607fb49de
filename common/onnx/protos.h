#pragma once

// What the files that handle protobuf's classes share. Each function throws InvalidArgument.

#include <onnx/onnx_pb.h>

#include "common/onnx/definition.h"

namespace lockstep::lowering {

onnx::ModelProto parse_model(std::string_view bytes);

/// As `Node` has them.
std::string name_of(const onnx::NodeProto& node);
std::string op_of(const onnx::NodeProto& node);
/// The op that calls it.
std::string op_of(const onnx::FunctionProto& function);
std::vector<onnx::AttributeProto> defaults_of(const onnx::FunctionProto& function);

/// Each takes the folders of external data.
Constant constant_of(const onnx::TensorProto& tensor, const DataFolders& folders);
void take_in_external_data(onnx::TensorProto& tensor, const DataFolders& folders);

void fill(onnx::TensorProto& proto, const std::string& name, const Constant& constant);
void fill(onnx::ValueInfoProto& proto, const Port& port);
std::string bytes_of_model(const onnx::ModelProto& model);

/// Puts its function's nodes in the place of each call. They and their values get the names that
/// an import gives them.
void inline_functions(onnx::ModelProto& model);

}  // namespace lockstep::lowering
