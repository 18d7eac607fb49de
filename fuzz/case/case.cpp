#include "fuzz/case/case.h"

#include <algorithm>
#include <cmath>

#include "common/numeric.h"
#include "common/split_mix.h"
#include "common/text.h"

namespace lockstep::fuzz {
namespace {

// std::fma rounds once everywhere; a * b + c rounds once or twice, as the compiler likes.
double ramp_value(const Ramp& ramp, std::int64_t index) {
  return index == 0 ? ramp.start : std::fma(static_cast<double>(index), ramp.step, ramp.start);
}

/// Sets each element to `value_at(index)`, which the dtype can hold.
void fill_with(HostTensor& tensor, auto value_at) {
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    std::int64_t index = 0;
    for (T& element : tensor.values<T>()) {
      const double value = value_at(index++);
      element = std::same_as<T, float> ? static_cast<T>(to_float(value)) : static_cast<T>(value);
    }
  });
}

void fill_randomly(HostTensor& tensor, const Random& random) {
  SplitMix numbers(random.seed);
  if (tensor.dtype() == DType::boolean) {
    return fill_with(tensor, [&](std::int64_t) { return numbers.unit() < 0.5 ? 0 : 1; });
  }
  if (tensor.dtype() == DType::float32 && !random.whole) {
    return fill_with(tensor, [&](std::int64_t) {
      return std::fma(numbers.unit(), random.high - random.low, random.low);
    });
  }
  const double low = std::ceil(random.low);
  const double high = std::floor(random.high);
  const bool skips_zero = random.whole && low <= 0 && high >= 0;
  const double count = high - low + (skips_zero ? 0 : 1);
  fill_with(tensor, [&](std::int64_t) {
    const double value =
        low + static_cast<double>(static_cast<std::int64_t>(numbers.unit() * count));
    return value + static_cast<double>(skips_zero && value >= 0);
  });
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
  validate();
  HostTensor tensor(spec);
  if (const auto* fill = std::get_if<Fill>(&source)) {
    fill_with(tensor, [&](std::int64_t) { return fill->value; });
  } else if (const auto* ramp = std::get_if<Ramp>(&source)) {
    fill_with(tensor, [&](std::int64_t i) { return ramp_value(*ramp, i); });
  } else {
    fill_randomly(tensor, std::get<Random>(source));
  }
  return tensor;
}

Case Case::after(const Case& earlier) const {
  const auto renamed = [](const std::string& old) { return old.empty() ? old : "earlier_" + old; };
  Case both{name, note, config, earlier.inputs, earlier.steps, {}, expect_error};
  for (Input& input : both.inputs) input.name = renamed(input.name);
  for (Step& step : both.steps) {
    step.out = renamed(step.out);
    std::ranges::transform(step.in, step.in.begin(), renamed);
  }
  both.inputs.insert(both.inputs.end(), inputs.begin(), inputs.end());
  both.steps.insert(both.steps.end(), steps.begin(), steps.end());
  return both;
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
