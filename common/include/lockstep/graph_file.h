#pragma once

#include <lockstep/graph.h>

namespace lockstep {

/// Writes a case file, for `lockstep check` and `lockstep shrink`. Large inputs go to .npy files in
/// a folder beside it. Throws FileError, or InvalidArgument for an input without a source and for a
/// graph that is too large for a case.
void save_graph(const std::string& path, const Graph& graph, const Dict& settings = {});
/// The graph of a .json file with one case. Throws FileError or InvalidArgument.
Graph load_graph(const std::string& path);

}  // namespace lockstep
