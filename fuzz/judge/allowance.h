#pragma once

#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

/// An op on operands, and what the reference makes of that.
struct Evaluation {
  Evaluation(const OpEntry& op, const std::any& given, Operands in)
      : entry(op),
        options(given),
        operands(std::move(in)),
        expected(op.reference(operands, given)) {}
  Evaluation(const Evaluation&) = delete;

  const OpEntry& entry;
  const std::any& options;
  Operands operands;
  Expected expected;
};

/// Whether an attribute is a value that the engine makes no promise on.
bool has_special_attribute(const Promises& promises, const Dict& attributes);

/// What a step may give under an engine's promises, which may be less than the reference's.
class Allowance {
 public:
  /// Both arguments must outlive this. If it is `excused`, the engine promises nothing at all.
  Allowance(const Promises& promises, const Evaluation& step, bool excused);

  /// In the place of `strict`. It is nothing if the engine makes no promise for that element.
  std::optional<Allowed> at(const Index& index, const Allowed& strict) const;

 private:
  const Promises& promises_;
  const Expected& expected_;
  bool promises_anything_;
  GlslBound glsl_;
  /// An op on integers, done in floats.
  std::unique_ptr<Evaluation> in_floats_;
};

}  // namespace lockstep::fuzz
