#pragma once

#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// A runner for the adapter that a shell command starts, under `settings` wherever a case does not
/// say otherwise. If one of `others` has its name, it gets a number too. Throws DeviceError if it
/// cannot start, and InvalidArgument for a setting that it does not have.
std::shared_ptr<Runner> make_outside_runner(const std::string& command, const Dict& settings = {},
                                            const Runners& others = {});

/// What sets a valid step apart from the plainest call of its op: `with.empty`, `with.strides`. An
/// outside engine's kernel paths are mostly hidden, so these tell the causes of its findings apart.
/// `attributes` are those that differ from their defaults; `reuses` is whether an earlier step took
/// one of its operands.
PathCounts traits_of(const Case& test_case, const Step& step, const Dict& attributes, bool reuses,
                     const std::vector<Threshold>& thresholds);

}  // namespace lockstep::fuzz
