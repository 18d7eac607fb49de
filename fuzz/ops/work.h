#pragma once

#include <lockstep/graph.h>

#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

/// Throws InvalidArgument for a graph with more work than the reference takes on.
void check_work(const Graph& graph, const OpEntries& entries = builtin_entries());

}  // namespace lockstep::fuzz
