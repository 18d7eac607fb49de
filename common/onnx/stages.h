#pragma once

#include "common/onnx/definition.h"

namespace lockstep::lowering {

/// A model in two parts. No value decides a shape in the head, so one import serves all its calls.
struct Stages {
  Definition head;
  /// Its inputs are the head's outputs and the model's own inputs. The former have no types yet.
  Definition tail;
};

/// Cut before the nodes that select by values. Nothing if either part would be empty.
std::optional<Stages> stages_of(const Definition& model);

}  // namespace lockstep::lowering
