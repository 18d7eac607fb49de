#pragma once

#include "fuzz/case/analysis.h"
#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// What sets a valid step of `program` apart from the plainest call of its op: `with.empty`,
/// `with.strides`. An outside engine's kernel paths are mostly hidden, so these tell the causes of
/// its findings apart. `attributes` are those that differ from their defaults.
PathCounts traits_of(const Step& step, const Dict& attributes, const Case& program,
                     const Analysis& analysis, const std::vector<Threshold>& thresholds);

}  // namespace lockstep::fuzz
