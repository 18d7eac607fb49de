#pragma once

#include "fuzz/check/engine_run.h"

namespace lockstep::fuzz {

struct RoundingVerdict {
  /// As an ErrorTest's. It is infinite for a region that cannot be simulated.
  double sensitivity = infinity;
  /// Whether the region failed, but then passed on fresh values.
  bool is_in_doubt = false;
};

/// Holds a region's result against simulated rounding, and blames the run if it fails, and fails
/// again on fresh values.
RoundingVerdict check_rounding(const Region& region, EngineRun& run);

}  // namespace lockstep::fuzz
