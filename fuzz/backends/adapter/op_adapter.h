#pragma once

#include "fuzz/backends/adapter/connection.h"

namespace lockstep::fuzz {

/// The backend for an adapter of protocol 1, which runs one op at a time.
std::shared_ptr<Backend> make_op_adapter(std::unique_ptr<Connection> connection);

/// What sets a valid step apart from the plainest call of its op: `with.empty`, `with.strides`. An
/// outside engine's kernel paths are mostly hidden, so these tell the causes of its findings apart.
/// `attributes` are those that differ from their defaults; `reuses` is whether an earlier step took
/// one of its operands.
PathCounts traits_of(const Case& test_case, const Step& step, const Dict& attributes, bool reuses,
                     const std::vector<Threshold>& thresholds);

}  // namespace lockstep::fuzz
