#pragma once

// Tests whether a result's errors are those of simulated rounding.
//
// Each statistic is compared with its deviation over n = 24 samples, which gives Student's
// distribution. Its tail is below (1 + t^2 / n)^(-n / 2). So a test that may fail a right result
// with probability p has the limit t = sqrt(n * (p^(-2 / n) - 1)). That is about 8 for the whole
// result, and 16 for each of a million elements. Three tests share `false_alarm_rate`:
//
// 1. An element fails if its error is over t deviations. All elements share a quarter of the rate.
// 2. A group's gain is the least-squares factor between its errors and its true values. It fails if
//    it is over t deviations of the samples' gains. The whole result gets an eighth of the rate,
//    and the other groups (see group_sums.h) share a quarter.
// 3. A group's sum of squared errors fails if it is over 3 * m + (t^2 + 2 * t) * s, where m is the
//    samples' mean and s * sqrt(2) their deviation. The shares are those of the gain. This is
//    Laurent and Massart's bound for a quadratic form of Gaussians, which holds however the
//    elements are correlated. The factor 3 allows for ties.
//
// Errors are measured in each element's own deviation. That comes from 12 further samples, which
// also put a floor under each group's deviation.
//
// The derivation assumes that:
// - the engine's errors have tails no heavier than a Gaussian's with the simulated variance;
// - different steps err independently, and a value and its negative err in opposite ways;
// - a `float32` sum that is truncated at each term is not given sorted terms that cancel.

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
