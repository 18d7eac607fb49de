#pragma once

// An engine that fuses steps shows only some values, and each further one that it is asked for may
// keep it from fusing. So the checker looks for values that can be exposed without changing a bit
// of the outputs. The regions between those values are the kernels that really run.

#include "fuzz/check/backend.h"

namespace lockstep::fuzz {

/// The values of the graph's results, by name. One that the trace lacks is null.
ByName<Listed> results_in(const Graph& graph, const Trace& trace);

/// A finding at the first result of `graph` that is not the same in both, with its step. They are
/// compared bit for bit, but any NaN is as good as another, and so is either zero.
std::optional<Finding> first_difference(const Graph& graph, const ByName<Listed>& results,
                                        const ByName<Listed>& others);

struct Exposure {
  /// The case with more outputs, and its trace.
  Case test_case;
  Trace trace;
  /// Set if an engine that may not rewrite the graph changed its results all the same.
  std::optional<Finding> change;
};

/// `as_shipped` is what `run` gave for `shipped`.
Exposure widest_exposure(const Case& shipped, Trace as_shipped,
                         const std::function<Trace(const Case&)>& run);

}  // namespace lockstep::fuzz
