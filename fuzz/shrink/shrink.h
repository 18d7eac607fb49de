#pragma once

#include "fuzz/shrink/shrinker.h"

namespace lockstep::fuzz {

/// `base` with edited parts. Throws InvalidArgument if they make no case, or an invalid one where
/// it was valid.
Case sound_case(const Case& base, std::vector<Input> inputs, std::vector<Step> steps,
                const OpEntries& entries = builtin_entries());

/// Shrinks steps, shapes, attributes, values and settings together, keeping the same fault.
Shrunk shrink(const Check& check, const Case& test_case, const Finding& finding,
              const ShrinkOptions& options = {});

}  // namespace lockstep::fuzz
