#pragma once

#include "common/import/transcript.h"
#include "common/onnx/definition.h"
#include "common/onnx/questions.h"

namespace lockstep::lowering {

constexpr std::int64_t newest_opset = 27;

/// As `Model::import`, for a model that lacks nothing.
ModelGraph import_graph(const Definition& model, Engine& folder,
                        const std::vector<Graph::Input>& inputs, const Model::InputReader& read,
                        IdleNodes idle, Doubles doubles);

Transcript transcribe(const Definition& model, Engine& folder,
                      const std::vector<Graph::Input>& inputs, Doubles doubles,
                      const Reading& reading = {});

}  // namespace lockstep::lowering
