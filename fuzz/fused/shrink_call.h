#pragma once

#include "fuzz/fused/calls.h"
#include "fuzz/shrink/shrink.h"

namespace lockstep::fuzz {

/// Shrinks a call's named axes, its layout and its values, within the rules of `space`.
Shrunk shrink_call(const Check& check, const CallSpace& space, const Case& call,
                   const Finding& finding, Seconds time_limit);

}  // namespace lockstep::fuzz
