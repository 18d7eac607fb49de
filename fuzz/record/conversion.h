#pragma once

// What a diff of two models found. docs/conversions.md explains the causes and the JSON report.

#include "fuzz/check/finding.h"
#include "fuzz/record/measured.h"

namespace lockstep::fuzz {

enum class ConversionCause : std::uint8_t { slip, rounding, clipping, overflow, engine };
constexpr std::array<std::string_view, 5> enum_names(ConversionCause /*tag*/) {
  return {"slip", "rounding", "clipping", "overflow", "engine"};
}

/// A node of the converted model that takes the outputs away from the original's.
struct Culprit {
  std::string node;
  std::string op;
  Fault kind = Fault::value;
  ConversionCause cause = ConversionCause::slip;
  std::string message;
  /// The root mean square of the error that its stretch adds, as a share of that of the result.
  double error = 0;
  /// The error of the outputs with that error alone.
  double effect = 0;
  /// Its stretch, in each model.
  Names nodes;
  Names original_nodes;

  LOCKSTEP_FIELDS(node, op, kind, cause, message, error, effect, nodes, original_nodes)
};

struct OutputDistance {
  std::string name;
  /// The largest difference, as a share of the largest value. It is infinite if the shapes differ.
  double error = 0;

  LOCKSTEP_FIELDS(name, error)
};

/// A result of a node of the converted model, and the original's value that it was matched with.
struct MatchedValue {
  std::string node;
  std::string op;
  std::string value;
  std::string original_value;
  /// Each is a root mean square, as a share of that of the original's value.
  double added_error = 0;
  double error_so_far = 0;
  bool is_slip = false;

  LOCKSTEP_FIELDS(node, op, value, original_value, added_error, error_so_far, is_slip)
};

struct ConversionRecord {
  std::string original;
  std::string converted;
  std::string engine;
  double tolerance = 0;
  /// The largest of the outputs' errors.
  double error = 0;
  std::vector<OutputDistance> outputs;
  std::vector<MatchedValue> values;
  /// The expected losses of narrow types, with the costliest first.
  std::vector<Culprit> losses;

  // A report has these beside the rest.
  std::vector<Culprit> failures;
  std::vector<Gap> gaps;

  LOCKSTEP_FIELDS(original, converted, engine, tolerance, error, outputs, values, losses)
};

}  // namespace lockstep::fuzz
