#pragma once

#include <rapidcheck/Gen.h>

#include "fuzz/judge/model_engine.h"

namespace lockstep::fuzz::drafting {

struct ModelAim {
  /// Each model has one of these ops. Its neighbours may be any.
  Names targets;
  /// Works out shapes.
  Engine& folder;
  /// Of each engine that is to take the models whole.
  std::vector<ModelSupport> supports;
};

/// By ONNX's names, in order.
Names generated_ops();

/// Cases with nodes, each a valid model. They shrink by `shrink_model`. The aim must outlive it.
rc::Gen<Case> models(const ModelAim& aim);

}  // namespace lockstep::fuzz::drafting
