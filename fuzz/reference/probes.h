#pragma once

// Any order of a long sum is legal, so its bound can hide a lost term or lost bits. A probe repeats
// the call on operands for which every order gives one answer, or nearly.

#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

struct Probe {
  /// Its operands, in words.
  std::string_view values;
  /// Those of the call, with null where it leaves one out. They depend on the seed alone.
  std::function<std::vector<Graph::Listed>(std::uint64_t seed)> operands;
  /// Whether its values are so large that an activation or a narrow sum may hide them all.
  bool may_show_nothing = false;
};

/// Together they show any term that is dropped, doubled or misplaced, and any bit that is lost.
/// Their operands are exact in the engine's formats. There are none if it would take too many.
std::vector<Probe> probes_for(Summands summands, const OperandSpecs& operands, std::int64_t terms,
                              const Arithmetic& arithmetic, bool is_regrouped = false);

}  // namespace lockstep::fuzz
