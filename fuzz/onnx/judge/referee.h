#pragma once

// What a model's values may be, on an engine that is free to rewrite it.

#include "fuzz/judge/values.h"
#include "fuzz/onnx/specimen.h"

namespace lockstep::fuzz {

using Ranges = std::shared_ptr<const Operand>;

/// All that an engine declares of its accuracy.
struct Terms {
  Promises promises;
  double rtol = 0;
};

/// Is told what a value may be. It gives what the engine had, if later steps are to start from
/// that, and else null.
using ValueVisitor = std::function<Listed(const ModelValue&, const Ranges&)>;

/// Whether ONNX says what the model gives.
enum class Definedness : std::uint8_t { defined, doubtful, undefined };

/// Carries ranges through a transcript, and tells `visit` each named value in turn.
Definedness carry_ranges(const Transcript& model, const Terms& terms, const ValueVisitor& visit);

/// Holds a tensor against what it may be.
Assessment assess_within(const Ranges& allowed, const HostTensor& result);

/// Each named value, computed in float64 and then rounded to its dtype.
ByName<Listed> true_values(const Transcript& model);

}  // namespace lockstep::fuzz
