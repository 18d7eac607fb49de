#pragma once

#include "common/formats/element_format.h"

namespace lockstep {

/// What a .npy file says of itself.
struct NpyHeader {
  /// No header that NumPy writes for a plain array is longer.
  static constexpr std::int64_t max_bytes = 1 << 17;

  /// From the start of the file. Throws InvalidArgument.
  explicit NpyHeader(std::string_view file);

  /// The element at a row-major index, without rounding. The file must have been decoded.
  double element(std::string_view file, std::int64_t index) const;

  ElementFormat format{};
  Shape shape;
  /// Whether the first axis is the fastest.
  bool fortran = false;
  std::size_t data_start = 0;
};

/// `encode_npy` in another type of NumPy's that holds the values.
/// A float type that NumPy lacks is written as `float32`.
std::string encode_npy_as(const HostTensor& tensor, ElementType type);

}  // namespace lockstep
