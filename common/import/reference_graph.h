#pragma once

#include <lockstep/model_graph.h>

#include "common/import/interpretation.h"

namespace lockstep::lowering {

/// What becomes of `float64`, and of integers beyond 32 bits.
enum class Doubles : std::uint8_t {
  /// A node is refused if `float32` would not give its true result.
  kept,
  /// The import computes such a node, and each on 64-bit integers, from the values of the inputs.
  on_host,
  /// It is taken for `float32`. This is for checking, never for a result that a user is given.
  as_floats
};

/// A model, read to the letter. Its outputs are every value that a node of its own graph gives.
struct ReferenceGraph : ModelGraph {
  /// The ambiguities that made a difference, by node.
  std::map<std::string, Ambiguities> met;
  /// A `bool` input that stands for both its values, where each element may go either way.
  Graph::Id undecided = Graph::none;
};

}  // namespace lockstep::lowering
