#pragma once

// How far one op may err in a simulation, on its operands' plain values.

#include "fuzz/reference/error_bound.h"
#include "fuzz/reference/noise.h"

namespace lockstep::fuzz {

/// For an op without long sums. Each element moves within its bound, and all elements also move
/// together within it.
Noise noise_within_bound(const Evaluation& step, const ErrorModel& model);

/// For an op that is a sum of elements or of products, with no activation.
///
/// A sum of K terms errs by up to u * P * sqrt(K). Here u is the accumulator's unit roundoff,
/// doubled if the sum may truncate, and P is the largest partial sum of any order. A declared depth
/// d limits K to 2 * d. Repeated terms round alike, so the sum is also run on random stand-ins for
/// its distinct terms, and its error grows as much as that total does.
///
/// In a sum of products, or one that may truncate, all results also shrink or grow together, by a
/// share of up to K / 2 unit roundoffs.
Noise noise_of_sums(Engine& engine, const Call& call, const Tensor& result,
                    const Arithmetic& arithmetic);

/// For an operand that an engine may have held as anything in its ranges, and as 0 below `tiny`.
Noise noise_within_ranges(const Operand& x, double tiny);

}  // namespace lockstep::fuzz
