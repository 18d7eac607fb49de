#pragma once

#include "fuzz/precision/network.h"

namespace lockstep::fuzz {

/// Whether the outputs hold the tolerance, with these nodes narrow.
using Holds = std::function<bool(const NodeSet& narrow)>;

/// Leaves narrow all of `ranked` but a few, none of which could be narrow too; where those are
/// hundreds, no small group of them could. The likeliest culprits come first in it. `holds` must be
/// true if no node is narrow.
NodeSet find_cure(const std::vector<int>& ranked, std::size_t node_count, const Holds& holds);

}  // namespace lockstep::fuzz
