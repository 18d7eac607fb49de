#include "fuzz/case/case.h"

#include <algorithm>
#include <cmath>

#include "common/numeric.h"
#include "common/text.h"
#include "fuzz/case/split_mix.h"

namespace lockstep::fuzz {
namespace {

// std::fma rounds once everywhere; a * b + c rounds once or twice, as the compiler likes.
double ramp_value(const Ramp& ramp, std::int64_t index) {
  return index == 0 ? ramp.start : std::fma(static_cast<double>(index), ramp.step, ramp.start);
}

double random_value(const Random& random, DType dtype, double unit) {
  if (dtype == DType::boolean) return unit < 0.5 ? 0 : 1;
  if (dtype == DType::float32 && !random.whole) {
    return std::fma(unit, random.high - random.low, random.low);
  }
  const double low = std::ceil(random.low);
  const double high = std::floor(random.high);
  const bool skips_zero = random.whole && low <= 0 && high >= 0;
  const double value = low + std::floor(unit * (high - low + (skips_zero ? 0 : 1)));
  return skips_zero && value >= 0 ? value + 1 : value;
}

void validate_random(const Random& random, DType dtype) {
  require(random.seed >= 0 && random.seed < std::int64_t{1} << 53,
          "the seed must be from 0 to 2^53 - 1");
  require(std::isfinite(random.high - random.low) && random.low <= random.high,
          "low and high must be finite, and in that order");
  if (dtype == DType::boolean || (dtype == DType::float32 && !random.whole)) return;
  const double low = std::ceil(random.low);
  const double high = std::floor(random.high);
  require(low <= high && !(random.whole && low == 0 && high == 0),
          "there is no whole number to draw from {} to {}", random.low, random.high);
  require(fits_int32(low) && fits_int32(high), "low and high must fit an int32");
}

}  // namespace

void Input::validate() const {
  HostTensor probe({{}, spec.dtype});
  if (const auto* fill = std::get_if<Fill>(&source)) probe.set(0, fill->value);
  if (const auto* random = std::get_if<Random>(&source)) validate_random(*random, spec.dtype);
  if (const auto* ramp = std::get_if<Ramp>(&source)) {
    const std::int64_t last = spec.shape.elements() - 1;
    for (const std::int64_t index : {std::int64_t{0}, std::int64_t{1}, last}) {
      if (index >= 0 && index <= last) probe.set(0, ramp_value(*ramp, index));
    }
  }
}

HostTensor Input::values() const {
  if (const auto* listed = std::get_if<HostTensor>(&source)) return *listed;
  HostTensor tensor(spec);
  const auto each = [&](auto value_at) {
    for (std::int64_t i = 0, count = tensor.elements(); i < count; ++i) tensor.set(i, value_at(i));
  };
  if (const auto* fill = std::get_if<Fill>(&source))
    each([&](std::int64_t) { return fill->value; });
  if (const auto* ramp = std::get_if<Ramp>(&source)) {
    each([&](std::int64_t i) { return ramp_value(*ramp, i); });
  }
  if (const auto* random = std::get_if<Random>(&source)) {
    SplitMix numbers(random->seed);
    each([&](std::int64_t) { return random_value(*random, spec.dtype, numbers.unit()); });
  }
  return tensor;
}

Case Case::prefix(std::size_t count) const {
  if (count >= steps.size()) return *this;
  Case start{name,
             note,
             config,
             inputs,
             {steps.begin(), steps.begin() + static_cast<std::ptrdiff_t>(count)}};
  for (const KnownAnswer& answer : expect) {
    if (std::ranges::count(inputs, answer.name, &Input::name) > 0 ||
        std::ranges::count(start.steps, answer.name, &Step::out) > 0) {
      start.expect.push_back(answer);
    }
  }
  return start;
}

}  // namespace lockstep::fuzz
