#pragma once

#include "common/onnx/definition.h"

namespace lockstep::lowering {

constexpr std::int64_t newest_opset = 27;

/// As `Model::import`, for a model that lacks nothing.
ModelGraph import_graph(const Definition& model, Engine& folder,
                        const std::vector<Graph::Input>& inputs, const Model::InputReader& read,
                        IdleNodes idle);

}  // namespace lockstep::lowering
