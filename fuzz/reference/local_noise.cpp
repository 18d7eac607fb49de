#include "fuzz/reference/local_noise.h"

#include <cfloat>

#include "common/base/collect.h"

namespace lockstep::fuzz {
namespace {

/// The call, on other values in the place of those that it sums.
std::vector<float> summed(Engine& engine, const Call& call, std::size_t count, bool has_bias,
                          const std::function<void(std::span<float>, std::size_t)>& change) {
  std::vector<Tensor> operands(call.operands.begin(), call.operands.end());
  if (count == 2) operands.resize(has_bias ? std::min<std::size_t>(operands.size(), 3) : 2);
  for (std::size_t i = 0; i < (count == 2 ? operands.size() : 1); ++i) {
    if (!operands[i].has_value()) continue;
    HostTensor values = operands[i].read();
    change(values.values<float>(), i);
    operands[i] = engine.upload(values);
  }
  return engine.run(call.op, operands, call.any_options).to_vector();
}

void make_positive(std::span<float> values, std::size_t /*operand*/) {
  for (float& value : values) value = std::abs(value);
}

void keep_finite_sizes(std::span<float> values, std::size_t /*operand*/) {
  for (float& value : values) value = std::isfinite(value) ? std::abs(value) : 0;
}

/// As `Arithmetic::transform_error` has it: with every weight as large as the largest.
double largest_sum(Engine& engine, const Call& call) {
  return std::ranges::max(
      summed(engine, call, 2, false, [](std::span<float> values, std::size_t i) {
        make_positive(values, i);
        if (i == 1 && !values.empty()) std::ranges::fill(values, std::ranges::max(values));
      }));
}

}  // namespace

Noise noise_within_bound(const Evaluation& step, const ErrorModel& model) {
  const ErrorBound bound(model, step);
  const double near_overflow = largest_finite(model.arithmetic.results) / 2;
  Noise noise;
  for_each_index(step.expected().sizes, [&](const Index& at) {
    const Allowed strict = step.expected().at(at);
    const std::optional<Allowed> allowed = bound.is_strict() ? strict : bound.at(at, strict);
    const double size = std::abs(strict.value);
    // A mask may overflow, which rounding its samples shows.
    const double radius = !(size < near_overflow)                             ? strict.radius()
                          : allowed && allowed->is_finite() && !allowed->weak ? allowed->radius()
                                                                              : not_a_number;
    noise.random.push_back(to_float(radius));
    noise.systematic.push_back(to_float(std::fmax(radius - model.formula_error * (1 + size), 0)));
  });
  return noise;
}

Noise noise_of_sums(Engine& engine, const Call& call, const Tensor& result,
                    const Arithmetic& arithmetic) {
  const OpEntry& entry = builtin_entries().at(call.op.name);
  const std::size_t factors = entry.summands == Summands::products ? 2 : 1;
  const auto specs = collect<std::optional<TensorSpec>>(call.operands, [](const Tensor& x) {
    return x.has_value() ? std::optional(x.spec()) : std::nullopt;
  });
  const auto terms = static_cast<double>(entry.terms_of_longest_sum(specs, call.any_options) + 1);
  const auto depth =
      static_cast<double>(factors == 2 ? arithmetic.product_depth : arithmetic.sum_depth);
  // Those that matter are of partial sums near the largest, and a tree has few of these.
  const double roundings = depth > 0 ? std::min(terms, 2 * depth) : terms;
  const double divisor = call.op.name == "mean" || call.op.name.starts_with("avg") ? terms : 1;
  const FloatFormat format = arithmetic.accumulator;
  // Tensor cores cut `float32` sums of products short, however their results are rounded.
  const bool is_nearest = arithmetic.rounding == RoundingRule::nearest &&
                          (format != FloatFormat::float32 || factors == 1);
  const double half_ulp = epsilon_of(format) / 2;

  const std::vector<float> magnitudes = summed(engine, call, factors, true, make_positive);
  const auto is_finite = [](float x) { return std::isfinite(x); };
  if (!std::ranges::all_of(magnitudes, is_finite) &&
      !std::ranges::all_of(summed(engine, call, factors, true, keep_finite_sizes), is_finite))
    throw Unsupported("a sum may overflow in one order, and not in another");
  // Terms round alike if they are equal, or within one ULP of their sum. That includes those that
  // are too small to count. Give each class of terms an error of its own, and see how they add up.
  const bool has_classes = is_nearest && factors == 1;
  double largest = 0;
  for (const float magnitude : magnitudes)
    largest = std::isfinite(magnitude) ? std::max<double>(largest, magnitude) : largest;
  const double width = spacing_at(largest * divisor, format);
  const std::vector<float> sums = result.to_vector();
  std::vector<float> repeats(sums.size(), 1);
  constexpr std::uint64_t draws = 4;
  const double scale = divisor * std::sqrt(std::pow(3, factors) / terms);
  for (std::uint64_t draw = 0; draw < draws; ++draw) {
    const auto totals =
        summed(engine, call, factors, false, [&](std::span<float> x, std::size_t i) {
          for (float& term : has_classes ? x : x.first(0))
            term = to_float(std::copysign(std::ceil(std::abs(term) / width), term));
          scramble(x, 2 * draw + i);
        });
    for (std::size_t i = 0; i < sums.size(); ++i)
      repeats[i] = std::max(repeats[i], static_cast<float>(std::abs(totals[i]) * scale));
  }

  const double spread = factors == 2 && arithmetic.transform_error > 0
                            ? arithmetic.transform_error * largest_sum(engine, call)
                            : 0;
  Noise noise{std::vector<float>(sums.size()), std::vector<float>(sums.size())};
  for (std::size_t i = 0; i < sums.size(); ++i) {
    if (!std::isfinite(sums[i]) || (magnitudes[i] == 0 && spread == 0)) continue;
    const double size = std::abs(sums[i]);
    const double magnitude = magnitudes[i];
    const double partial = (magnitude + size) / 2;
    const double walk = std::min(std::sqrt(roundings) * repeats[i], roundings);
    noise.random[i] = partial * divisor > largest_finite(format) / 2
                          ? NAN
                          : to_float((is_nearest ? 1 : 2) * half_ulp * partial * walk + spread);
    // Rounding toward zero shrinks any sum. Rounding to nearest loses small terms of one sign.
    const double shrinking = half_ulp * roundings * size / 2;
    if (has_classes) continue;
    noise.systematic[i] = to_float(
        is_nearest ? shrinking * size / std::max<double>(magnitude, FLT_MIN)
                   : shrinking + std::min(magnitude, terms * smallest_normal(format) / divisor));
  }
  return noise;
}

Noise noise_within_ranges(const Operand& x, double tiny) {
  const auto is_tiny = [&](double value) { return value != 0 && std::abs(value) < tiny; };
  if (x.ranges.empty() && std::ranges::none_of(x.values, is_tiny)) return {};
  Noise noise{std::vector<float>(x.values.size()), std::vector<float>(x.values.size())};
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    if (!x.ranges.empty()) noise.random[i] = to_float(x.ranges[i].radius());
    if (std::abs(x.values[i]) < tiny) noise.systematic[i] = to_float(std::abs(x.values[i]));
  }
  return noise;
}

}  // namespace lockstep::fuzz
