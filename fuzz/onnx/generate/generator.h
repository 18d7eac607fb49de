#pragma once

#include "fuzz/backends/adapter/declaration.h"

namespace lockstep::fuzz::onnx_models {

struct ModelConfig {
  /// Each model has one of these `generated_ops`. Its neighbours may be any.
  Names targets;
  /// Of each engine that is to take the models whole.
  std::vector<ModelSupport> supports;
};

/// By ONNX's names, in order.
Names generated_ops();

/// A case with a valid model. It depends on nothing but the arguments.
Case generate_model(const ModelConfig& config, std::int64_t seed, std::int64_t index);

}  // namespace lockstep::fuzz::onnx_models
