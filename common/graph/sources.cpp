#include <lockstep/graph.h>

#include "common/base/numeric.h"
#include "common/base/split_mix.h"
#include "common/base/text.h"

namespace lockstep {
namespace {

// std::fma rounds once everywhere; a * b + c rounds once or twice, as the compiler likes.
double ramp_value(const Graph::Ramp& ramp, std::int64_t index) {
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

void fill_randomly(HostTensor& tensor, const Graph::Random& random) {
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

void validate_random(const Graph::Random& random, DType dtype) {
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

void Graph::Input::validate() const {
  require(!is_constant || source.index() != 0, "a constant needs values");
  HostTensor probe({{}, spec.dtype});
  if (const auto* fill = std::get_if<Graph::Fill>(&source)) probe.set(0, fill->value);
  if (const auto* random = std::get_if<Graph::Random>(&source))
    validate_random(*random, spec.dtype);
  if (const auto* listed = std::get_if<Graph::Listed>(&source))
    require(*listed && (*listed)->spec() == spec, "the values are not {}", to_string(spec));
  if (const auto* ramp = std::get_if<Graph::Ramp>(&source)) {
    const std::int64_t last = spec.shape.elements() - 1;
    for (const std::int64_t index : {std::int64_t{0}, std::int64_t{1}, last}) {
      if (index >= 0 && index <= last) probe.set(0, ramp_value(*ramp, index));
    }
  }
}

Graph::Input Graph::Input::holding(std::string name, HostTensor values) {
  return {std::move(name), values.spec(), std::make_shared<const HostTensor>(std::move(values))};
}

Graph::Input Graph::Input::constant(std::string name, HostTensor values) {
  Input input = holding(std::move(name), std::move(values));
  input.is_constant = true;
  return input;
}

Graph::Listed Graph::Input::values() const {
  if (const auto* listed = std::get_if<Listed>(&source)) return *listed;
  require(source.index() != 0, "the input {} has no values of its own", quote(name));
  validate();
  const auto tensor = std::make_shared<HostTensor>(spec);
  if (const auto* fill = std::get_if<Fill>(&source)) {
    fill_with(*tensor, [&](std::int64_t) { return fill->value; });
  } else if (const auto* ramp = std::get_if<Ramp>(&source)) {
    fill_with(*tensor, [&](std::int64_t i) { return ramp_value(*ramp, i); });
  } else {
    fill_randomly(*tensor, std::get<Random>(source));
  }
  return tensor;
}

}  // namespace lockstep
