#pragma once

#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// A runner for the adapter that a shell command starts, under `settings` wherever a case does not
/// say otherwise. If one of `others` has its name, it gets a number too. Throws DeviceError if it
/// cannot start, and InvalidArgument for a setting that it does not have.
std::shared_ptr<Runner> make_outside_runner(const std::string& command, const Dict& settings = {},
                                            const Runners& others = {});

}  // namespace lockstep::fuzz
