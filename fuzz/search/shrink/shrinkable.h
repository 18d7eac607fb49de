#pragma once

#include <rapidcheck/Shrinkable.h>

#include "fuzz/case/case.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

/// A case with its shrinks: every sound case that is one edit away and strictly simpler.
rc::Shrinkable<Case> shrinkable_case(Case test_case, const OpEntries& entries);

}  // namespace lockstep::fuzz
