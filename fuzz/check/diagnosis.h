#pragma once

#include "fuzz/reference/error_bound.h"

namespace lockstep::fuzz {

/// What a wrong result of a probe shows, such as "operands keep 11 bits"; or "" if that is not
/// plain.
std::string diagnose(const Evaluation& probe, const HostTensor& result,
                     const Arithmetic& arithmetic);

}  // namespace lockstep::fuzz
