#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include <lockstep/element_type.h>

namespace lockstep {

/// A list of sizes or axes that need not be a valid shape.
using Dims = std::vector<std::int64_t>;

/// The sizes of a tensor's axes, outermost first. A size may be zero. A member that is given an
/// axis throws InvalidArgument if there is no such axis.
class Shape {
 public:
  static constexpr int max_rank = 6;
  static constexpr std::int64_t max_size = INT32_MAX;

  /// A scalar's shape.
  Shape() = default;
  /// Throws InvalidArgument for a rank above 6, or a size that is negative or absurd.
  Shape(std::span<const std::int64_t> sizes);
  Shape(std::initializer_list<std::int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.end())) {}
  Shape(const Dims& sizes) : Shape(std::span(sizes)) {}

  /// The number of axes.
  int rank() const { return rank_; }
  /// The product of the sizes.
  std::int64_t elements() const { return elements(0, rank_); }
  /// The product of the sizes of axes `first` up to, but without, `last`.
  std::int64_t elements(int first, int last) const;

  /// The size of an axis; negative ones count from the end.
  std::int64_t operator[](int axis) const { return sizes_[position_of(axis)]; }
  const std::int64_t* begin() const { return sizes_.data(); }
  const std::int64_t* end() const { return sizes_.data() + rank_; }
  /// The sizes as a vector.
  Dims dims() const { return {begin(), end()}; }
  operator Dims() const { return dims(); }

  /// This shape with another size on one axis.
  Shape with(int axis, std::int64_t size) const;
  /// This shape with 1s in front, up to `rank`.
  Shape padded_to(int rank) const;

  bool operator==(const Shape&) const = default;

 private:
  int position_of(int axis) const {
    if (axis < -rank_ || axis >= rank_) refuse(axis);
    return axis < 0 ? axis + rank_ : axis;
  }
  [[noreturn]] void refuse(int axis) const;

  std::array<std::int64_t, max_rank> sizes_{};
  int rank_ = 0;
};

/// All that is known of a tensor without its values.
struct TensorSpec {
  Shape shape;
  DType dtype = DType::float32;

  /// Logical bytes: what a dense row-major array would take.
  std::int64_t bytes() const { return shape.elements() * size_of(dtype); }
  bool operator==(const TensorSpec&) const = default;
};

/// `[2,3]`
std::string to_string(std::span<const std::int64_t> sizes);
/// `float32[2,3]`
std::string to_string(const TensorSpec& spec);
/// Each writes what `to_string` or `name_of` gives.
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, const TensorSpec& spec);
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace lockstep
