#pragma once

#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// An op on operands, and what the reference makes of that.
struct Evaluation {
  Evaluation(const OpEntry& op, const std::any& given, Operands in, bool as_floats = false)
      : entry(op), options(given), operands(std::move(in)), in_floats(as_floats) {}
  Evaluation(const Evaluation&) = delete;

  /// Worked out when first asked for, since most steps are only ever read `under` an arithmetic.
  const Expected& expected() const { return expected_ ? *expected_ : evaluate(); }
  /// How an engine with that arithmetic adds this step's terms.
  Summing summing_under(const Arithmetic& arithmetic) const;
  /// The step as such an engine may do it, but for the rounding of its result.
  Evaluation under(const Arithmetic& arithmetic) const;

  const OpEntry& entry;
  const std::any& options;
  Operands operands;
  /// For integers with ranges, which the reference carries only through floats.
  bool in_floats = false;

 private:
  const Expected& evaluate() const;

  mutable std::optional<Expected> expected_;
};

/// Storing a tensor and reading it back.
Evaluation copy_of(const HostTensor& tensor);

/// The errors that an engine may make in one step.
struct ErrorModel {
  /// The op "" is storing a tensor.
  ErrorModel(const Promises& all, std::string_view op)
      : promises(&all), arithmetic(all.arithmetic_of(op)), atol(all.atol) {}

  const Promises* promises;
  Arithmetic arithmetic;
  /// What any element may be off by on top of its bound, and the same as a share of its value.
  double atol;
  double rtol = 0;
  /// The part of those two that is rounding within a 16-bit formula, and so has no bias.
  double formula_error = 0;
  /// What any element may also be off by, as a share of the largest element of the first operand.
  double operand_tolerance = 0;
  /// Whether any result passes where the bound allows NaN, and where it allows an infinity.
  bool is_open_at_nan = false;
  bool is_open_at_infinity = false;
  /// Whether a result may be rounded to its format only where it does not overflow that format.
  bool keeps_range = false;
  /// The result may be rounded before a factor is applied, as online softmax does with its weights.
  bool rounds_at_any_scale = false;
  /// Whether the engine promises nothing at all.
  bool excused = false;
};

/// Whether an attribute is a value that the engine makes no promise on.
bool has_special_attribute(const Promises& promises, const Dict& attributes);

/// What a step may give under an engine's promises, which may be less than the reference's.
class ErrorBound {
 public:
  /// `step` is under the engine's arithmetic. Both arguments must outlive this.
  ErrorBound(const ErrorModel& model, const Evaluation& step);
  ErrorBound(ErrorModel&& model, const Evaluation& step) = delete;

  /// Whether `at` would always give `strict` back.
  bool is_strict() const { return is_strict_; }
  /// In the place of `strict`. It is nothing if the engine makes no promise for that element.
  std::optional<Allowed> at(const Index& index, const Allowed& strict) const;

 private:
  const ErrorModel& model_;
  const Promises& promises_;
  const Expected& expected_;
  bool promises_anything_;
  bool is_strict_ = false;
  double atol_;
  /// Beside a NaN, an engine that is open there may find no position at all.
  bool is_unordered_ = false;
  GlslBound glsl_;
  /// What a transform may add to the error of any sum, and whether that could hide a term.
  double spread_error_ = 0;
  bool hides_terms_ = false;
  /// An op on integers, done in floats.
  std::unique_ptr<Evaluation> in_floats_;
};

}  // namespace lockstep::fuzz
