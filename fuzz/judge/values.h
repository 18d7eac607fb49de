#pragma once

// Holds results against the reference, and against known answers.

#include "fuzz/judge/caveats.h"
#include "fuzz/judge/tally.h"
#include "fuzz/judge/verdict.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

/// What is wrong with a tensor.
struct Complaint {
  Fault kind;
  std::string message;
  std::string pattern;
  std::optional<HeatMap> heat_map;
};

/// One engine's result of a step.
struct Candidate {
  const HostTensor* result;
  bool half_storage;
  Caveats caveats;
  /// Whether its caveats let it off this whole step.
  bool excused = false;
};

struct Assessment {
  std::optional<Complaint> complaint;
  /// Whether most of its bounds are too wide to prove anything.
  bool weak = false;
  /// Whether the engine made no promise on some element.
  bool unpromised = false;
  Extreme error;
  Accuracy accuracy;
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
/// Holds a result against another engine's, which has the same shape and dtype.
std::optional<Complaint> compare_with_rival(const HostTensor& result, const HostTensor& rival,
                                            const std::string& rival_name,
                                            const Tolerance& tolerance);

}  // namespace lockstep::fuzz
