#pragma once

#include <lockstep/host_tensor.h>

namespace lockstep {

/// How a file stores one number.
struct ElementFormat {
  enum class Kind : std::uint8_t {
    floating,
    brain_floating,
    /// The 8-bit floats, by their exponent and mantissa bits. `fnuz` has NaN in the place of -0.
    e4m3,
    e4m3_fnuz,
    e5m2,
    e5m2_fnuz,
    e8m0,
    signed_integer,
    unsigned_integer,
    boolean
  };

  /// Every float becomes `float32`, and every integer `int32`.
  DType dtype() const;
  /// `bytes` has one element for each of `shape`. Throws InvalidArgument for an integer that does
  /// not fit.
  HostTensor decode(std::string_view bytes, const Shape& shape) const;
  /// Throws InvalidArgument unless `bytes` has one element for each of `shape`.
  void check_size(std::string_view bytes, const Shape& shape) const;
  /// For an IEEE float, a bool, or an integer type that holds the values.
  std::string encode(const HostTensor& tensor) const;
  /// One element as it is stored.
  double element(std::string_view bytes, std::int64_t index) const;

  Kind kind;
  int size;
  bool big_endian = false;
};

std::uint64_t unsigned_from(std::string_view bytes, bool big_endian = false);

inline std::string_view bytes_of(const HostTensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

}  // namespace lockstep
