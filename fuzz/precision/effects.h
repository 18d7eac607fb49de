#pragma once

#include "fuzz/precision/network.h"

namespace lockstep::fuzz {

/// The most runs that one stage of a study spends on single nodes. A run takes as long as the
/// network is large, so without this limit the time would grow with the square of that.
constexpr std::size_t most_runs = 512;

/// The error of the outputs, with these nodes narrow.
using MeasureEffect = std::function<double(std::span<const int> narrow)>;

/// The effect of each of `nodes` when it alone is narrow. Of more than `most_runs`, neighbours are
/// measured together, and the most harmful groups are split first. The nodes of a group that is
/// left share its effect as independent errors would, by their own `added_errors`.
std::vector<double> effects_of(std::span<const int> nodes, std::span<const double> added_errors,
                               const MeasureEffect& measure);

}  // namespace lockstep::fuzz
