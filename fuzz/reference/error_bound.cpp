#include "fuzz/reference/error_bound.h"

namespace lockstep::fuzz {
namespace {

bool is_special(double value) {
  return value != 0 && !(std::abs(value) >= 0x1p-60 && std::abs(value) <= 0x1p60);
}

bool is_large(double value) { return std::abs(value) > 0x1p24; }

/// The largest that a sum of products could be, with every weight as large as any, and the largest
/// that one term could.
std::array<double, 2> largest_sum_and_term(const Evaluation& step) {
  Operand x = step.operands[0];
  Operand weights = step.operands[1];
  x.ranges.clear();
  weights.ranges.clear();
  const auto largest_of = [](Operand& operand) {
    double largest = 0;
    for (double& value : operand.values.to_edit())
      largest = std::max(largest, value = std::abs(value));
    return largest;
  };
  const double weight = largest_of(weights);
  const double term = largest_of(x) * weight;
  std::ranges::fill(weights.values.to_edit(), weight);
  const Operands in({std::make_shared<Operand>(x), std::make_shared<Operand>(weights)});
  const Expected sums = step.entry.reference(in, step.options);
  double largest = term;
  for_each_index(sums.sizes, [&](const Index& at) {
    largest =
        std::max(largest, sums.before_activation ? sums.before_activation(at) : sums.at(at).value);
  });
  return {largest, term};
}

}  // namespace

const Expected& Evaluation::evaluate() const {
  Expected& found = expected_.emplace(entry.reference(operands, options));
  if (in_floats) found.dtype = DType::int32;
  return found;
}

Summing Evaluation::summing_under(const Arithmetic& arithmetic) const {
  if (entry.summands == Summands::none) return {arithmetic.accumulator};
  const std::int64_t depth =
      entry.summands == Summands::products ? arithmetic.product_depth : arithmetic.sum_depth;
  // Engines that agree here share one sweep of the reference.
  const bool matters = depth > 0 && depth <= std::ssize(operands[0].values);
  return {arithmetic.accumulator, matters ? static_cast<double>(depth) : infinity};
}

Evaluation Evaluation::under(const Arithmetic& arithmetic) const {
  Operands in = operands.rounded_to(arithmetic.operands);
  in.summing = summing_under(arithmetic);
  return {entry, options, std::move(in), in_floats};
}

Evaluation copy_of(const HostTensor& tensor) {
  static const OpEntry identity{
      "exact", [](const Operands& in, const std::any&) -> Expected {
        return {in[0].sizes, in[0].dtype, [&in](const Index& at) { return in[0](at); }};
      }};
  static const std::any no_options;
  return {identity, no_options, Operands({&tensor}, 0)};
}

bool has_special_attribute(const Promises& promises, const Dict& attributes) {
  return !promises.special_values && std::ranges::any_of(attributes, [](const Dict::Entry& entry) {
    const Value& value = entry.second;
    if (value.is<double>()) return is_special(value.as_number());
    return value == Value("NaN") || value == Value("Infinity") || value == Value("-Infinity");
  });
}

ErrorBound::ErrorBound(const ErrorModel& model, const Evaluation& step)
    : model_(model),
      promises_(*model.promises),
      expected_(step.expected()),
      promises_anything_(!model.excused),
      atol_(model.atol) {
  const Promises& promises = promises_;
  const double transform_error = model.arithmetic.transform_error;
  const bool transforms = transform_error > 0 && step.entry.summands == Summands::products;
  bool all_integers = true;
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    const Operand* x = step.operands.optional(i);
    if (x == nullptr) continue;
    const bool integers = x->dtype == DType::int32;
    all_integers &= integers;
    if (integers ? promises.large_integers : promises.special_values && !transforms) continue;
    // One such value may spread to any element of the result.
    const auto beyond = integers ? is_large : is_special;
    promises_anything_ &= std::ranges::none_of(x->values, beyond) &&
                          std::ranges::none_of(x->ranges, [&](const Allowed& range) {
                            return beyond(range.low) || beyond(range.high) || !range.is_finite();
                          });
  }
  if (!promises_anything_) return;
  if (transforms) {
    const auto [sum, term] = largest_sum_and_term(step);
    spread_error_ = transform_error * sum;
    hides_terms_ = spread_error_ > term / 16;
  }
  if (promises.glsl_bounds && step.entry.glsl) glsl_ = step.entry.glsl(step.operands, step.options);
  // GLSL's formulas carry no ranges.
  promises_anything_ = !glsl_ || step.operands.are_exact();
  if (all_integers && !promises.large_integers)
    in_floats_ = std::make_unique<Evaluation>(step.entry, step.options, step.operands.as_floats());
  if (model.operand_tolerance > 0) {
    for (const double value : step.operands[0].values)
      atol_ = std::fmax(atol_, model.operand_tolerance * std::abs(value));
  }
  is_unordered_ = model.is_open_at_nan && expected_.dtype == DType::int32 &&
                  std::ranges::any_of(step.operands[0].ranges, &Allowed::nan);
  is_strict_ = promises_anything_ && !glsl_ && spread_error_ == 0 && atol_ == 0 &&
               model.rtol == 0 && !model.is_open_at_nan && promises.special_values &&
               promises.large_integers;
}

std::optional<Allowed> ErrorBound::at(const Index& index, const Allowed& strict) const {
  if (!promises_anything_) return std::nullopt;
  if (expected_.dtype == DType::int32 && !promises_.large_integers) {
    if (is_large(strict.value)) return std::nullopt;
    const Allowed in_floats = in_floats_ ? in_floats_->expected().at(index) : strict;
    if (in_floats.low != strict.value || in_floats.high != strict.value) return std::nullopt;
  }
  if (expected_.dtype != DType::float32)
    return is_unordered_ ? Allowed::anything(strict.value) : strict;

  Allowed wide = strict;
  if (glsl_) wide.include(glsl_(index, strict));
  if (atol_ > 0 || model_.rtol > 0) {
    const double size = wide.has_range() ? std::max(std::abs(wide.low), std::abs(wide.high)) : 0;
    wide = wide.widened(0, atol_ + model_.rtol * size);
    if (expected_.with_sum_off_by) wide.include(expected_.with_sum_off_by(index, atol_));
  }
  if (spread_error_ > 0) {
    wide.include(expected_.with_sum_off_by ? expected_.with_sum_off_by(index, spread_error_)
                                           : strict.widened(0, spread_error_));
    wide.weak |= hides_terms_;
  }
  if (!promises_.special_values && (is_special(strict.value) || !wide.is_finite()))
    return std::nullopt;
  if (!model_.is_open_at_nan) return wide;
  // A mask lies at the very end of the range, and so may become infinite, but nothing else.
  const double share = std::abs(strict.value) / largest_finite(model_.arithmetic.results);
  const bool is_mask = share > 0.999 && share <= 1;
  const bool is_open = wide.nan || (model_.is_open_at_infinity && !is_mask &&
                                    !wide.stored_as(model_.arithmetic.results).is_finite());
  return is_open ? Allowed::anything(strict.value) : wide;
}

}  // namespace lockstep::fuzz
