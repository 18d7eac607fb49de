#pragma once

// Holds results against the reference, and against known answers.

#include "fuzz/check/tally.h"
#include "fuzz/reference/error_bound.h"

namespace lockstep::fuzz {

/// A check says nothing if a result could be off by this share of its value, and pass.
constexpr double widest_useful_share = 0.125;

/// One engine's result of a step.
struct Candidate {
  const HostTensor* result;
  ErrorModel model;
};

struct CheckResult {
  std::optional<Finding> finding;
  /// Whether most of its bounds are too wide to prove anything.
  bool weak = false;
  /// Whether most are far wider than the result's own rounding, and wider than 0.01%.
  bool is_blunt = false;
  /// Whether the engine made no promise on some element.
  bool unpromised = false;
  /// Whether it has NaN for a number or a number for NaN, where anything passes.
  bool misplaces_nan = false;
  /// Whether each element was allowed just one value.
  bool is_exact = true;
  /// Whether each also has that value, and no rounding of it.
  bool is_unrounded = true;
  /// The largest distance from the true value, however wide the bound, as a share of that.
  double furthest = 0;
  Extreme error;
  Accuracy accuracy;
  Bias bias;
  /// From the first candidate.
  Extreme difference;
};

/// Checks results that all had the same operands, in one sweep of the reference for each
/// arithmetic. An element passes if it fits with denormal operands either kept or zeroed.
std::vector<CheckResult> compare_with_reference(const Evaluation& step,
                                                const std::vector<Candidate>& candidates);

/// Whether a float result has no finite element, or is an output and mostly NaN. Almost any kernel
/// would give that, so in a model it proves nothing. Within a model, rows of padding may be NaN.
bool lacks_numbers(const HostTensor& result, bool is_output);

/// Whether any element is a finite number. A result without one says nothing of arithmetic.
bool has_finite_value(const HostTensor& result);

/// The largest difference, as a share of the largest value wanted. It is infinite where a NaN or an
/// infinity has come or gone.
double relative_error(const HostTensor& got, const HostTensor& wanted);

std::optional<Finding> compare_with_answer(const HostTensor& result, const KnownAnswer& answer);
/// Holds a result against another engine's, which has the same shape and dtype.
std::optional<Finding> compare_with_rival(const HostTensor& result, const HostTensor& rival,
                                          const std::string& rival_name,
                                          const Tolerance& tolerance);

}  // namespace lockstep::fuzz
