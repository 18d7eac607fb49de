#pragma once

#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// What is wrong with an engine's memory, or nothing. `implied` is the tensors, and their logical
/// bytes, that the program has live. Every engine is held to it, and so to the others.
std::optional<std::string> memory_complaint(const MemorySample& before, const MemorySample& now,
                                            const Usage& implied,
                                            const std::optional<Counting>& counting);

}  // namespace lockstep::fuzz
