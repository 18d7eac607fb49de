#pragma once

#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// A runner for an engine in this process. It makes one engine at once, and throws what that
/// throws.
/// `settings` are those for compiling, where a case has none of its own.
std::shared_ptr<Runner> make_engine_runner(const EngineFactory& factory, const Dict& settings = {});

}  // namespace lockstep::fuzz
