#pragma once

// Small models for the tests, in protobuf's text form.

#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <lockstep/model.h>

#include "tools/tests/support.h"

namespace lockstep::test {

enum OnnxType : std::uint8_t {
  FLOAT = 1,
  UINT8 = 2,
  INT8 = 3,
  INT32 = 6,
  INT64 = 7,
  BOOL = 9,
  HALF = 10,
  DOUBLE = 11
};

/// `role` is `input` or `output`. A size of -1 is the dynamic axis N.
inline std::string port(const char* role, const std::string& name, int type, const Dims& shape) {
  std::string axes;
  for (const std::int64_t size : shape)
    axes += size < 0 ? "dim {dim_param: 'N'} " : fmt::format("dim {{dim_value: {}}} ", size);
  return fmt::format("{} {{name: '{}' type {{tensor_type {{elem_type: {} shape {{{}}}}}}}}} ", role,
                     name, type, axes);
}

/// Its name is `output` with `_node` after it.
inline std::string node(const std::string& op, const std::vector<std::string>& inputs,
                        const std::string& output, const std::string& more = "") {
  return fmt::format("node {{name: '{0}_node' op_type: '{1}' input: ['{2}'] output: '{0}' {3}}} ",
                     output, op, join(inputs, "', '"), more);
}

inline std::string attribute(const std::string& name, const std::string& value) {
  return fmt::format("attribute {{name: '{}' {}}} ", name, value);
}

inline std::string int64s(const std::string& name, const std::string& value) {
  return fmt::format("initializer {{name: '{}' data_type: 7 dims: 1 int64_data: {}}} ", name,
                     value);
}

inline std::string model_bytes(const std::string& graph, int opset = 17,
                               const std::string& more = "") {
  onnx::ModelProto model;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      fmt::format("ir_version: 8 opset_import {{version: {}}} graph {{{}}} {}", opset, graph, more),
      &model));
  return model.SerializeAsString();
}

/// Takes x and gives y, both vectors of that type and of any length.
inline std::string on_vectors(const std::string& nodes, int type = FLOAT) {
  return port("input", "x", type, {-1}) + port("output", "y", type, {-1}) + nodes;
}

}  // namespace lockstep::test
