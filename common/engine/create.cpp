#include <lockstep/create.h>

#include <numbers>

#include <lockstep/operators.h>

#include "common/base/numeric.h"
#include "common/base/split_mix.h"
#include "common/base/text.h"

namespace lockstep {
namespace {

Engine& existing(const std::shared_ptr<Engine>& engine) {
  require(engine != nullptr, "a new tensor needs an engine");
  return *engine;
}

Tensor generated(Place place, const TensorSpec& spec, auto value_at) {
  HostTensor values(spec);
  for (std::int64_t i = 0; i < values.elements(); ++i) values.set(i, value_at(i));
  return place->upload(values);
}

}  // namespace

Place::Place(const std::shared_ptr<Engine>& engine) : engine_(existing(engine)) {}

Tensor tensor(Place place, const Shape& shape, std::initializer_list<double> values, DType dtype) {
  require(std::ssize(values) == shape.elements(), "the shape {} needs {} values, not {}",
          to_string(shape), shape.elements(), values.size());
  return generated(place, {shape, dtype}, [&](std::int64_t i) { return values.begin()[i]; });
}

Tensor full(Place place, const Shape& shape, double value, DType dtype) {
  const Tensor one = tensor(place, {}, {value}, dtype);
  return shape.rank() == 0 ? one : broadcast_to(one, shape.dims());
}

Tensor zeros(Place place, const Shape& shape, DType dtype) { return full(place, shape, 0, dtype); }
Tensor ones(Place place, const Shape& shape, DType dtype) { return full(place, shape, 1, dtype); }
Tensor zeros_like(const Tensor& x) { return zeros(x, x.shape(), x.dtype()); }

Tensor arange(Place place, double start, double stop, double step, DType dtype) {
  const double count = std::ceil((stop - start) / step);
  require(std::isfinite(count) && std::isfinite(step) && count <= Shape::max_size,
          "arange cannot count from {} to {} in steps of {}", start, stop, step);
  return generated(place, {{static_cast<std::int64_t>(std::max(count, 0.0))}, dtype},
                   [&](std::int64_t i) { return std::fma(static_cast<double>(i), step, start); });
}

Tensor arange(Place place, double stop, DType dtype) { return arange(place, 0, stop, 1, dtype); }

Tensor random_uniform(Place place, const Shape& shape, std::uint64_t seed,
                      const UniformOptions& options) {
  const double width = options.high - options.low;
  require(std::isfinite(width) && width >= 0, "low and high must be finite, and in that order");
  SplitMix numbers(seed);
  return generated(place, {shape},
                   [&](std::int64_t) { return std::fma(numbers.unit(), width, options.low); });
}

Tensor random_normal(Place place, const Shape& shape, std::uint64_t seed,
                     const NormalOptions& options) {
  require(std::isfinite(options.mean + options.deviation) && options.deviation >= 0,
          "the mean and the deviation must be finite, and the deviation at least 0");
  SplitMix numbers(seed);
  // Box and Muller's transform.
  return generated(place, {shape}, [&](std::int64_t) {
    const double radius = std::sqrt(-2 * std::log(1 - numbers.unit()));
    return options.mean +
           options.deviation * radius * std::cos(2 * std::numbers::pi * numbers.unit());
  });
}

Tensor Term::beside(const Term& other) const {
  if (!number_) return tensor_;
  require(!other.number_, "one of the two must be a tensor");
  HostTensor value({{}, other.tensor_.dtype()});
  value.set(0, *number_);
  return other.tensor_.engine().upload_exactly(value);
}

}  // namespace lockstep
