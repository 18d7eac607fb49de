#pragma once

// New tensors. Each function throws InvalidArgument for a value that the dtype cannot hold, and
// LimitError for a tensor that the device cannot.

#include <ranges>

#include <lockstep/engine.h>

namespace lockstep {

/// Where a new tensor goes: an engine, a pointer to one, or the engine of another tensor.
class Place {
 public:
  Place(Engine& engine) : engine_(engine) {}
  Place(const std::shared_ptr<Engine>& engine);
  Place(const Tensor& neighbour) : engine_(neighbour.engine()) {}

  Engine& operator*() const { return engine_; }
  Engine* operator->() const { return &engine_; }

 private:
  Engine& engine_;
};

/// A copy of a span, vector or array, in row-major order. Its element type gives the dtype.
template <std::ranges::contiguous_range Values>
  requires Element<std::ranges::range_value_t<Values>>
Tensor tensor(Place place, const Shape& shape, const Values& values) {
  return place->upload(
      HostTensor(shape, std::span<const std::ranges::range_value_t<Values>>(values)));
}
/// A copy of a tensor in main memory.
inline Tensor tensor(Place place, const HostTensor& values) { return place->upload(values); }
/// `tensor(gpu, {2, 2}, {1, 2, 3, 4})`
Tensor tensor(Place place, const Shape& shape, std::initializer_list<double> values,
              DType dtype = DType::float32);

/// Every element is `value`.
Tensor full(Place place, const Shape& shape, double value, DType dtype = DType::float32);
/// Every element is 0.
Tensor zeros(Place place, const Shape& shape, DType dtype = DType::float32);
/// Every element is 1.
Tensor ones(Place place, const Shape& shape, DType dtype = DType::float32);
/// Zeros of the same shape and dtype, on the same engine.
Tensor zeros_like(const Tensor& x);

/// `start`, `start + step` and so on, up to but without `stop`.
Tensor arange(Place place, double start, double stop, double step = 1,
              DType dtype = DType::float32);
/// 0, 1 and so on, up to but without `stop`.
Tensor arange(Place place, double stop, DType dtype = DType::float32);

/// For `random_uniform`.
struct UniformOptions {
  double low = 0;
  double high = 1;
};
/// For `random_normal`.
struct NormalOptions {
  double mean = 0;
  double deviation = 1;
};

/// Floats from `low` to `high`. A seed gives the same values on every engine and platform: those
/// of `random` in a case file.
Tensor random_uniform(Place place, const Shape& shape, std::uint64_t seed,
                      const UniformOptions& options = {});
/// Normally distributed floats. A seed gives the same values on every engine.
Tensor random_normal(Place place, const Shape& shape, std::uint64_t seed,
                     const NormalOptions& options = {});

}  // namespace lockstep
