#pragma once

// The errors that a simulation gives one tensor.

#include <span>
#include <vector>

#include <lockstep/arithmetic.h>

namespace lockstep::fuzz {

struct Noise {
  /// By element, the most that it errs by: on its own, and in step with all the others. Either may
  /// be empty. NaN stands for an error that cannot be told.
  std::vector<float> random;
  std::vector<float> systematic;
  /// What it is then rounded to.
  FloatFormat format = FloatFormat::float32;
  RoundingRule mode = RoundingRule::any;
  /// As `ErrorModel::keeps_range`.
  bool keeps_range = false;
  /// Whether equal values get random errors of their own, as the levels of quantised weights do.
  bool is_independent = false;
};

/// Adds one draw of the errors, times `scale`. They follow from the seed and from `pattern`, so
/// that equal values err alike, as they do when they are rounded. `pattern` may be `values` itself.
void add_noise(const Noise& noise, std::span<float> values, std::span<const float> pattern,
               std::uint64_t seed, float scale);

/// Replaces each value by a number from -1 to 1 that follows from it and from the seed. 0 stays 0.
void scramble(std::span<float> values, std::uint64_t seed);

}  // namespace lockstep::fuzz
