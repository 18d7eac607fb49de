#pragma once

#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// Gives the tensor that is to stand for a value, or null.
using StandIns = std::function<Graph::Listed(Graph::Id)>;
using TrueValues = std::function<void(Graph::Id, const Operand&)>;

/// One step, by the reference.
Operand true_result(const OpEntry& entry, const Operands& operands, const std::any& options);

/// Only its true values.
std::shared_ptr<const Operand> without_ranges(const std::shared_ptr<const Operand>& x);

/// Rounded to its dtype.
HostTensor as_tensor(const Operand& truth);

/// Runs a graph in float64 from end to end, as far as it is valid, and tells `visit` each value
/// in turn. An input's turn is just before its first use.
void run_in_float64(const Graph& graph, const OpEntries& entries, const TrueValues& visit,
                    const StandIns& stand_ins = {});

}  // namespace lockstep::fuzz
