#pragma once

#include <chrono>

#include <lockstep/op.h>

#include "fuzz/judge/verdict.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

struct Shrunk {
  Case program;
  Finding finding;
};

struct ShrinkOptions {
  /// After this long, the smallest case so far is the answer.
  std::chrono::duration<double> time_limit = std::chrono::seconds(60);
  const OpTable* ops = &builtin_ops();
  const References* references = &builtin_references();
};

/// Shrinks steps, shapes, attributes, values and settings together, keeping the same fault.
Shrunk shrink(const Check& check, const Case& program, const Finding& finding,
              const ShrinkOptions& options = {});

}  // namespace lockstep::fuzz
