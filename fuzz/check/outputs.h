#pragma once

#include "fuzz/check/checker.h"

namespace lockstep::fuzz {

/// Measures how far apart the engines are at a model's outputs. Each of `groups` has those outputs
/// by engine. The engines of one group have been held to the user's tolerance at every step, and
/// those of different groups are held to it here.
void compare_outputs(const Case& test_case, const std::vector<ByName<ByName<Listed>>>& groups,
                     const Rules& rules, Verdict& verdict, Tally& tally);

}  // namespace lockstep::fuzz
