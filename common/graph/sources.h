#pragma once

#include <lockstep/graph.h>

namespace lockstep {

/// Throws InvalidArgument if the input's source would give what its spec cannot hold.
void check_source(const Graph::Input& input);

}  // namespace lockstep
