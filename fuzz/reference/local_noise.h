#pragma once

// How far one op may err in a simulation, on its operands' plain values. docs/rounding.md derives
// it.

#include "fuzz/reference/error_bound.h"
#include "fuzz/reference/noise.h"

namespace lockstep::fuzz {

/// For an op without long sums: anywhere within its bound.
Noise noise_within_bound(const Evaluation& step, const ErrorModel& model);

/// For an op that is a sum of elements or of products, with no activation.
Noise noise_of_sums(Engine& engine, const Call& call, const Tensor& result,
                    const Arithmetic& arithmetic);

/// For an operand that an engine may have held as anything in its ranges, and as 0 below `tiny`.
Noise noise_within_ranges(const Operand& x, double tiny);

}  // namespace lockstep::fuzz
