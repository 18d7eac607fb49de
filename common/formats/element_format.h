#pragma once

#include <lockstep/host_tensor.h>

namespace lockstep {

/// How a file stores one number.
struct ElementFormat {
  int size() const { return size_of(type); }
  /// Every float becomes `float32`, and every integer `int32`.
  DType dtype() const { return dtype_for(type); }
  /// `bytes` has one element for each of `shape`. Throws InvalidArgument for an integer that does
  /// not fit.
  HostTensor decode(std::string_view bytes, const Shape& shape) const;
  /// Throws InvalidArgument unless `bytes` has one element for each of `shape`.
  void check_size(std::string_view bytes, const Shape& shape) const;
  /// Floats are rounded to the nearest. An integer type must hold the values.
  std::string encode(const HostTensor& tensor) const;
  /// One element as it is stored.
  double element(std::string_view bytes, std::int64_t index) const;

  ElementType type = ElementType::float32;
  bool big_endian = false;
};

std::uint64_t unsigned_from(std::string_view bytes, bool big_endian = false);

inline std::string_view bytes_of(const HostTensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

}  // namespace lockstep
