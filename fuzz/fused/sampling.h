#pragma once

// Judging a large call whole would take minutes. So every element is compared with the reference's
// own `float64` result, and only the slices that err most, and some others, are judged.

#include "fuzz/fused/traced.h"

namespace lockstep::fuzz {

/// The slices of one result that are judged.
struct Sample {
  struct Cut {
    int axis;
    Dims positions;
  };

  Listed of(Listed whole) const;
  /// A finding's text, with each element's coordinates as they are in the whole result.
  std::string relocated(const std::string& text) const;

  std::vector<Cut> cuts;
};

/// What judging a value takes. A unit of work is about one element of one step.
double work_for(const TracedCall& call, std::int64_t result);

/// Changes the call to compute only a sample of each result, if that takes more than `most_work`.
std::vector<Sample> take_samples(TracedCall& call, const std::vector<TypedTensor>& got,
                                 double most_work);

}  // namespace lockstep::fuzz
