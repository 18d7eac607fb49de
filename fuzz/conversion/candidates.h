#pragma once

#include "fuzz/conversion/stretch.h"

namespace lockstep::fuzz {

/// A value of the original that a converted value may stand for.
struct Proposed {
  Match match;
  /// The `rms_distance` of a sample of the elements.
  double distance = 0;
  /// How alike the two values' names, ops and places are. It only breaks ties.
  int likeness = 0;
};

/// The values that the original computes from the ancestry's frontier with at most `depth` products
/// in a row, in each layout that fits `value`. The nearest come first.
std::vector<Proposed> candidates_for(const ModelPair& models, const Matches& matches, Id value,
                                     const Ancestry& ancestry, int depth);

}  // namespace lockstep::fuzz
