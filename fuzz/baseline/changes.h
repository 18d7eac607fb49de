#pragma once

#include "fuzz/record/measured.h"

namespace lockstep::fuzz {

/// How much a measure may move before that counts.
struct Margins {
  /// As a share of the smaller value.
  double error = 0.25;
  double memory = 0.1;
  /// An error of up to so many ULP is never drift. Half of one is what rounding alone gives.
  double free_ulps = 0.5;

  /// Throws InvalidArgument.
  void validate() const;
};

/// Both records are sorted. A step whose operands come from one that moved is not compared for
/// error, since it has other values to work on.
Changes changes_between(const EngineRecord& before, const EngineRecord& now,
                        const Margins& margins);

}  // namespace lockstep::fuzz
