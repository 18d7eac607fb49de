#pragma once

#include <lockstep/graph.h>

#include "fuzz/precision/elements.h"

namespace lockstep::fuzz {

/// A step on floats as an engine does it that adds term after term, and rounds each running sum.
/// Nothing for an op whose sums, if it has any, are not modelled.
std::optional<Tensor> with_narrow_sums(const Graph::Step& step, const std::vector<Tensor>& operands,
                                       const Shape& result, const Rounding& rounding);

Tensor rounded(const Tensor& x, const Rounding& rounding);

}  // namespace lockstep::fuzz
