#pragma once

#include "fuzz/check/backend.h"

namespace lockstep::fuzz {

/// A backend for an engine in this process. It makes one engine at once, and throws what that
/// throws.
/// `settings` are those for compiling, where a case has none of its own.
std::shared_ptr<Backend> make_engine_backend(const EngineFactory& factory,
                                             const Dict& settings = {});

}  // namespace lockstep::fuzz
