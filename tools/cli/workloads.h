#pragma once

// What `bench` and `tune` share.

#include "tools/bench/measure.h"
#include "tools/cli/models.h"

namespace lockstep::cli {

/// Each name is that of a standard workload, or a model's path. With none, all the standard ones.
std::vector<bench::Workload> chosen_workloads(const std::vector<std::string>& names,
                                              const ModelOptions& options);

/// Checks the graph step by step and compiled, and fills in the `fault` and the `unchecked`.
void check_answer(const EngineFactory& engines, const Dict& settings, const Graph& graph,
                  bench::Measurement& result);

}  // namespace lockstep::cli
