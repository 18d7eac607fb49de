#pragma once

#include "fuzz/judge/judge.h"

namespace lockstep::fuzz {

/// Engines that take whole models get the case's model, and the others our import of it. `folder`
/// works out shapes. Throws InvalidArgument or FileError for a model that cannot be imported.
Verdict judge_model(const Case& test_case, const Runners& runners, const Rules& rules,
                    Engine& folder, Tally& tally, const Observer& observer);

}  // namespace lockstep::fuzz
