#pragma once

// What a narrow float format does to a network. fuzz/precision/study.h says how the cure is found.

#include "fuzz/check/finding.h"

namespace lockstep::fuzz {

/// Of finite values.
struct ValueRange {
  double low = 0;
  double high = 0;

  double largest() const { return std::max(-low, high); }

  LOCKSTEP_FIELDS(low, high)
};

/// Each error is the largest in a tensor, as a share of its largest value, and the worst of all
/// samples, and of the variations that the cure had to be changed for.
struct NodePrecision {
  std::string name;
  std::string op;
  /// Set if it must stay in `float32`.
  std::optional<Cause> cause;
  /// What goes wrong, in words that follow its name. It may also tell of a harmless overflow.
  std::string message;
  /// Whether it has no floats, or no form in another type.
  bool is_fixed = false;
  std::optional<ValueRange> values;
  std::optional<ValueRange> weights;
  /// The elements of its operands and results that become infinite, and zero.
  std::int64_t overflows = 0;
  std::int64_t underflows = 0;
  /// With this node alone narrow: the error of its results, and that of the outputs.
  double added_error = 0;
  double effect = 0;
  /// Against `float64`: with every node narrow, and with the cure.
  double error_so_far = 0;
  double error_when_mixed = 0;

  LOCKSTEP_FIELDS(name, op, cause, message, is_fixed, values, weights, overflows, underflows,
                  added_error, effect, error_so_far, error_when_mixed)
};

/// In `float32` throughout, and with the cure.
struct Footprint {
  std::int64_t float32 = 0;
  std::int64_t mixed = 0;

  LOCKSTEP_FIELDS(float32, mixed)
};

/// The values that one input had, in the samples and their variations.
struct TriedInput {
  std::string name;
  bool is_float = false;
  /// False if it had the same values throughout.
  bool is_varied = false;
  std::optional<ValueRange> values;

  LOCKSTEP_FIELDS(name, is_float, is_varied, values)
};

struct TriedVariation {
  /// What was done to the sample.
  std::string change;
  /// Its errors are then 0 or infinite.
  bool must_only_be_finite = false;
  double error = 0;
  double error_when_mixed = 0;

  LOCKSTEP_FIELDS(change, must_only_be_finite, error, error_when_mixed)
};

/// A run of the cure on an engine that computes more exactly than the study asked for.
struct UnverifiedRun {
  std::string device;
  /// What it does, in words that follow its name.
  std::string reason;
  double error = 0;

  LOCKSTEP_FIELDS(device, reason, error)
};

struct PrecisionRecord {
  /// Whether no engine that ran the cure was beyond the tolerance.
  bool holds_on_engine() const {
    return (unverified ? unverified->error : verified_error.value_or(0)) <= tolerance;
  }

  std::string name;
  FloatFormat format = FloatFormat::float16;
  bool narrow_sums = false;
  double tolerance = 0;
  std::int64_t samples = 0;
  std::vector<TriedInput> inputs;
  std::vector<TriedVariation> variations;
  /// Of the outputs, against `float32`, on all of those: with every node narrow, and with the cure.
  double error = 0;
  double error_when_mixed = 0;
  /// The same, from a run on an engine that really holds each value so.
  std::optional<double> verified_error;
  std::string verified_on;
  std::optional<UnverifiedRun> unverified;
  Footprint weight_bytes;
  /// Of all the nodes' results together.
  Footprint value_bytes;
  std::vector<std::string> keep_float32;
  std::vector<NodePrecision> nodes;

  LOCKSTEP_FIELDS(name, format, narrow_sums, tolerance, samples, inputs, variations, error,
                  error_when_mixed, verified_error, verified_on, unverified, weight_bytes,
                  value_bytes, keep_float32, nodes)
};

}  // namespace lockstep::fuzz
