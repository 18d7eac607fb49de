#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <lockstep/graph.h>

namespace lockstep::lowering {

/// Holds every value of a 64-bit type, integer or float.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

/// Integers of up to 8 bits, packed as a model's file has them.
struct PackedIntegers {
  /// `bytes` are those of all the elements, the first in the lowest bits.
  static PackedIntegers from(std::string_view bytes, ElementType type, const Shape& shape);
  static PackedIntegers from(const HostTensor& values, ElementType type);

  std::int32_t operator[](std::int64_t index) const;
  HostTensor unpacked() const;

  ElementType type;
  Shape shape;
  /// A vector of `int32`.
  Graph::Listed words;
};

struct Constant {
  ElementType type = ElementType::float32;
  /// The nearest that an engine can hold.
  Graph::Listed values;
  /// Null unless those differ from the model's own.
  std::shared_ptr<const std::vector<Wide>> true_values;
  /// In the place of `values`, which would take several times the memory. Only a Builder reads it.
  std::optional<PackedIntegers> packed;
};

Constant constant_from(const std::function<Wide(std::int64_t index)>& value_at, ElementType type,
                       const Shape& shape);
Constant constant_from(std::span<const double> values, ElementType type, const Shape& shape);

/// The least and the greatest value of an integer type.
constexpr std::array<double, 2> range_of(ElementType type) {
  return {info_of(type).least_integer, largest_finite(type)};
}

}  // namespace lockstep::lowering
