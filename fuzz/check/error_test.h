#pragma once

// Whether a result's errors are those of rounding. docs/rounding.md derives the limits.

#include "fuzz/check/finding.h"
#include "fuzz/reference/simulation.h"

namespace lockstep::fuzz {

/// The most often that a right result fails.
constexpr double false_alarm_rate = 1e-6;

struct ErrorTest {
  std::optional<Finding> finding;
  /// Whether that is of errors that are too large all over, and lean neither way.
  bool is_noise = false;
  /// The smallest relative error that would fail, if every element had it. It is infinite if the
  /// simulation says nothing of most elements.
  double sensitivity = infinity;
};

ErrorTest test_errors(const HostTensor& got, const Operand& truth, const Simulation& simulation);

}  // namespace lockstep::fuzz
