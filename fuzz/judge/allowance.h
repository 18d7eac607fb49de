#pragma once

#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

/// An op on operands, and what the reference makes of that.
struct Evaluation {
  Evaluation(const OpEntry& op, const std::any& given, Operands in)
      : entry(op), options(given), operands(std::move(in)) {}
  Evaluation(const Evaluation&) = delete;

  /// Worked out when first asked for, since most steps are only ever read `under` an arithmetic.
  const Expected& expected() const {
    return expected_ ? *expected_ : expected_.emplace(entry.reference(operands, options));
  }
  /// How an engine with that arithmetic adds this step's terms.
  Summing summing_under(const Arithmetic& arithmetic) const;
  /// The step as such an engine may do it, but for the rounding of its result.
  Evaluation under(const Arithmetic& arithmetic) const;

  const OpEntry& entry;
  const std::any& options;
  Operands operands;

 private:
  mutable std::optional<Expected> expected_;
};

/// What an engine is held to in one step.
struct Obligation {
  /// The op "" is storing a tensor.
  Obligation(const Promises& all, std::string_view op)
      : promises(&all), arithmetic(all.arithmetic_of(op)) {}

  const Promises* promises;
  Arithmetic arithmetic;
  /// Whether it promises nothing at all.
  bool excused = false;
};

/// Whether an attribute is a value that the engine makes no promise on.
bool has_special_attribute(const Promises& promises, const Dict& attributes);

/// What a step may give under an engine's promises, which may be less than the reference's.
class Allowance {
 public:
  /// `step` is under the engine's arithmetic. It and the promises must outlive this.
  Allowance(const Obligation& obligation, const Evaluation& step);

  /// Whether `at` would always give `strict` back.
  bool is_strict() const {
    return promises_anything_ && !glsl_ && spread_error_ == 0 && promises_.atol == 0 &&
           promises_.special_values && promises_.large_integers;
  }
  /// In the place of `strict`. It is nothing if the engine makes no promise for that element.
  std::optional<Allowed> at(const Index& index, const Allowed& strict) const;

 private:
  const Promises& promises_;
  const Expected& expected_;
  bool promises_anything_;
  GlslBound glsl_;
  /// What a transform may add to the error of any sum, and whether that could hide a term.
  double spread_error_ = 0;
  bool hides_terms_ = false;
  /// An op on integers, done in floats.
  std::unique_ptr<Evaluation> in_floats_;
};

}  // namespace lockstep::fuzz
