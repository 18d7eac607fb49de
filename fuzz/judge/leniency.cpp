#include "fuzz/judge/leniency.h"

#include <cmath>

namespace lockstep::fuzz {
namespace {

bool is_special(double value) {
  return value != 0 && !(std::abs(value) >= 0x1p-60 && std::abs(value) <= 0x1p60);
}

bool is_large(double value) { return std::abs(value) > 0x1p24; }

}  // namespace

bool has_special_attribute(const Caveats& caveats, const Dict& attributes) {
  return !caveats.special_values && std::ranges::any_of(attributes, [](const Dict::Entry& entry) {
    const Value& value = entry.second;
    if (value.is<double>()) return is_special(value.as_number());
    return value == Value("NaN") || value == Value("Infinity") || value == Value("-Infinity");
  });
}

Leniency::Leniency(const Caveats& caveats, const Reference& reference, const std::any& options,
                   const Operands& operands, bool excused)
    : caveats_(caveats), promises_anything_(!excused) {
  bool all_integers = true;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Operand* operand = operands.optional(i);
    if (operand == nullptr) continue;
    const bool integers = operand->dtype == DType::int32;
    all_integers &= integers;
    // One such value may spread to any element of the result.
    if (!(integers ? caveats.large_integers : caveats.special_values))
      promises_anything_ &= std::ranges::none_of(operand->values, integers ? is_large : is_special);
  }
  if (!promises_anything_) return;
  if (caveats.bounds == Bounds::glsl && reference.loosen)
    loosening_ = reference.loosen(operands, options);
  if (caveats.atol > 0) with_sum_off_by_ = reference.evaluate(operands, options).with_sum_off_by;
  if (all_integers && !caveats.large_integers)
    in_floats_ = reference.evaluate(as_floats_.emplace(operands.as_floats()), options);
}

std::optional<Allowed> Leniency::allowed(const Index& at, const Allowed& strict,
                                         DType dtype) const {
  if (!promises_anything_) return std::nullopt;
  if (dtype == DType::int32 && !caveats_.large_integers) {
    if (is_large(strict.value)) return std::nullopt;
    const Allowed in_floats = in_floats_ ? in_floats_->at(at) : strict;
    if (in_floats.low != strict.value || in_floats.high != strict.value) return std::nullopt;
  }
  if (dtype != DType::float32) return strict;

  Allowed wide = strict;
  if (loosening_) wide.include(loosening_(at, strict));
  if (caveats_.atol > 0) wide = wide.widened(0, caveats_.atol);
  if (with_sum_off_by_) wide.include(with_sum_off_by_(at, caveats_.atol));
  const bool special =
      is_special(strict.value) || wide.nan || wide.plus_infinity || wide.minus_infinity;
  return special && !caveats_.special_values ? std::nullopt : std::optional(wide);
}

}  // namespace lockstep::fuzz
