#pragma once

// Holds results against the reference, and against known answers.

#include "fuzz/judge/tally.h"
#include "fuzz/judge/verdict.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

/// What is wrong with a tensor.
struct Complaint {
  Fault kind;
  std::string message;
  std::string pattern;
};

/// One engine's result of a step.
struct Candidate {
  const HostTensor* result;
  bool half_storage;
};

struct Assessment {
  std::optional<Complaint> complaint;
  /// Whether most of its bounds are too wide to prove anything.
  bool weak = false;
  Extreme error;
  /// From the first candidate.
  Extreme difference;
};

/// Judges results that were all computed from `operands`, in one sweep of the reference. An
/// element passes if it fits with denormal operands either kept or zeroed.
std::vector<Assessment> assess(const Reference& reference, const std::any& options,
                               const std::vector<const HostTensor*>& operands,
                               const std::vector<Candidate>& candidates);

/// The reference for storing a tensor and reading it back.
const Reference& identity_reference();

std::optional<Complaint> compare_with_answer(const HostTensor& result, const KnownAnswer& answer);

}  // namespace lockstep::fuzz
