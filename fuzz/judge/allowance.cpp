#include "fuzz/judge/allowance.h"

namespace lockstep::fuzz {
namespace {

bool is_special(double value) {
  return value != 0 && !(std::abs(value) >= 0x1p-60 && std::abs(value) <= 0x1p60);
}

bool is_large(double value) { return std::abs(value) > 0x1p24; }

}  // namespace

bool has_special_attribute(const Promises& promises, const Dict& attributes) {
  return !promises.special_values && std::ranges::any_of(attributes, [](const Dict::Entry& entry) {
    const Value& value = entry.second;
    if (value.is<double>()) return is_special(value.as_number());
    return value == Value("NaN") || value == Value("Infinity") || value == Value("-Infinity");
  });
}

Allowance::Allowance(const Promises& promises, const Evaluation& step, bool excused)
    : promises_(promises), expected_(step.expected), promises_anything_(!excused) {
  bool all_integers = true;
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    const Operand* x = step.operands.optional(i);
    if (x == nullptr) continue;
    const bool integers = x->dtype == DType::int32;
    all_integers &= integers;
    if (integers ? promises.large_integers : promises.special_values) continue;
    // One such value may spread to any element of the result.
    const auto beyond = integers ? is_large : is_special;
    promises_anything_ &= std::ranges::none_of(x->values, beyond) &&
                          std::ranges::none_of(x->ranges, [&](const Allowed& range) {
                            return beyond(range.low) || beyond(range.high) || !range.is_finite();
                          });
  }
  if (!promises_anything_) return;
  if (promises.glsl_bounds && step.entry.glsl) glsl_ = step.entry.glsl(step.operands, step.options);
  // GLSL's formulas carry no ranges.
  promises_anything_ = !glsl_ || step.operands.are_exact();
  if (all_integers && !promises.large_integers)
    in_floats_ = std::make_unique<Evaluation>(step.entry, step.options, step.operands.as_floats());
}

std::optional<Allowed> Allowance::at(const Index& index, const Allowed& strict) const {
  if (!promises_anything_) return std::nullopt;
  if (expected_.dtype == DType::int32 && !promises_.large_integers) {
    if (is_large(strict.value)) return std::nullopt;
    const Allowed in_floats = in_floats_ ? in_floats_->expected.at(index) : strict;
    if (in_floats.low != strict.value || in_floats.high != strict.value) return std::nullopt;
  }
  if (expected_.dtype != DType::float32) return strict;

  Allowed wide = strict;
  if (glsl_) wide.include(glsl_(index, strict));
  if (promises_.atol > 0) {
    wide = wide.widened(0, promises_.atol);
    if (expected_.with_sum_off_by) wide.include(expected_.with_sum_off_by(index, promises_.atol));
  }
  if (!promises_.special_values && (is_special(strict.value) || !wide.is_finite()))
    return std::nullopt;
  return wide;
}

}  // namespace lockstep::fuzz
