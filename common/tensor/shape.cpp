#include <lockstep/shape.h>

#include <algorithm>
#include <numeric>
#include <ostream>

#include "common/base/text.h"

namespace lockstep {

Shape::Shape(std::span<const std::int64_t> sizes) : rank_(static_cast<int>(sizes.size())) {
  require(sizes.size() <= max_rank, "rank {} is above the limit of {}", sizes.size(), max_rank);
  // Zeros count as ones, so that no product of some of the sizes can overflow either.
  constexpr double max_extent = 0x1p56;
  double extent = 1;
  for (const std::int64_t size : sizes) {
    extent *= static_cast<double>(std::max<std::int64_t>(size, 1));
    if (size < 0) throw InvalidArgument("the shape " + to_string(sizes) + " has a negative size");
    if (size > max_size || extent > max_extent) {
      throw InvalidArgument("the shape " + to_string(sizes) + " is too large");
    }
  }
  std::ranges::copy(sizes, sizes_.begin());
}

void Shape::refuse(int axis) const {
  throw InvalidArgument(fmt::format("the shape {} has no axis {}", to_string(*this), axis));
}

std::int64_t Shape::elements(int first, int last) const {
  if (first < 0 || first > last) refuse(first);
  if (last > rank_) refuse(last - 1);
  return std::accumulate(begin() + first, begin() + last, std::int64_t{1}, std::multiplies{});
}

Shape Shape::with(int axis, std::int64_t size) const {
  auto sizes = sizes_;
  sizes[position_of(axis)] = size;
  return std::span<const std::int64_t>(sizes).first(rank_);
}

Shape Shape::padded_to(int rank) const {
  require(rank <= max_rank, "rank {} is above the limit of {}", rank, max_rank);
  Shape padded;
  padded.rank_ = std::max(rank, rank_);
  const int ones = padded.rank_ - rank_;
  for (int axis = 0; axis < padded.rank_; ++axis) {
    padded.sizes_[axis] = axis < ones ? 1 : sizes_[axis - ones];
  }
  return padded;
}

std::string to_string(std::span<const std::int64_t> sizes) {
  std::string text;
  for (const std::int64_t size : sizes) text += fmt::format("{}{}", text.empty() ? "" : ",", size);
  return "[" + text + "]";
}

std::string to_string(const TensorSpec& spec) {
  return std::string(name_of(spec.dtype)) + to_string(spec.shape);
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, const TensorSpec& spec) {
  return out << to_string(spec);
}
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name_of(dtype); }

}  // namespace lockstep
