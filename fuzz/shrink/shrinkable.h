#pragma once

#include <rapidcheck/Shrinkable.h>

#include <lockstep/op.h>

#include "fuzz/case/case.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

/// A case with its shrinks: every sound case that is one edit away and strictly simpler.
rc::Shrinkable<Case> shrinkable_case(Case program, const OpTable& ops,
                                     const References& references);

}  // namespace lockstep::fuzz
