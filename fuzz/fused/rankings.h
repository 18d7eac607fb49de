#pragma once

// Where values tie, each position of a `topk` has several right answers, and its bound is wide.
// Together the positions must still be a ranking.

#include "fuzz/reference/propagation.h"

namespace lockstep::fuzz {

/// What is wrong with `got` as that value of the graph, or "". Only positions of a top-k, which may
/// have been reshaped, can be at fault.
std::string ranking_fault(const Graph& graph, Id value, const HostTensor& got,
                          const Promises& promises, const FusedKernel& kernel);

}  // namespace lockstep::fuzz
