#pragma once

#include "fuzz/case/case.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// Whether the op is a function of one or two floats, element by element.
bool can_be_swept(const Op& op);

/// One step of the op on floats of every exponent and both signs, special values, the places where
/// approximations change or cancel, and a dense sample of its domain. Two operands are crossed.
Case sweep_case(const Op& op);

}  // namespace lockstep::fuzz
