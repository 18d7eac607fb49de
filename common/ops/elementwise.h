#pragma once

#include <lockstep/options.h>

namespace lockstep {

/// The lower and the upper bound, as values of `dtype`. Throws InvalidArgument.
std::array<double, 2> clip_bounds(const ClipOptions& options, DType dtype);

}  // namespace lockstep
