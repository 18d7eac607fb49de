#pragma once

// Holds results against the reference, and against known answers.

#include "fuzz/judge/allowance.h"
#include "fuzz/judge/tally.h"

namespace lockstep::fuzz {

/// One engine's result of a step.
struct Candidate {
  const HostTensor* result;
  Obligation obligation;
};

struct Assessment {
  std::optional<Finding> finding;
  /// Whether most of its bounds are too wide to prove anything.
  bool weak = false;
  /// Whether the engine made no promise on some element.
  bool unpromised = false;
  /// Whether each element was allowed just one value.
  bool is_exact = true;
  /// The largest distance from the true value, however wide the bound, as a share of that.
  double furthest = 0;
  Extreme error;
  Accuracy accuracy;
  /// From the first candidate.
  Extreme difference;
};

/// Judges results that all had the same operands, in one sweep of the reference for each
/// arithmetic. An element passes if it fits with denormal operands either kept or zeroed.
std::vector<Assessment> assess(const Evaluation& step, const std::vector<Candidate>& candidates);

/// Whether a result is mostly NaN, or has no finite element. Almost any kernel would give that, so
/// in a model it proves nothing.
bool lacks_numbers(const HostTensor& result);

/// Storing a tensor and reading it back.
Evaluation copy_of(const HostTensor& tensor);
/// The same for a value that may be anywhere in its ranges.
Evaluation copy_of(Operands only);

std::optional<Finding> compare_with_answer(const HostTensor& result, const KnownAnswer& answer);
/// Holds a result against another engine's, which has the same shape and dtype.
std::optional<Finding> compare_with_rival(const HostTensor& result, const HostTensor& rival,
                                          const std::string& rival_name,
                                          const Tolerance& tolerance);

}  // namespace lockstep::fuzz
