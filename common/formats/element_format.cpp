#include "common/formats/element_format.h"

#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/tensor/half.h"

namespace lockstep {
namespace {

using Kind = ElementFormat::Kind;

static_assert(std::endian::native == std::endian::little);

double small_float(std::uint32_t bits, int mantissa_bits, int bias) {
  const auto exponent = static_cast<int>((bits & 0x7f) >> mantissa_bits);
  const std::uint32_t fraction = bits & ((1U << mantissa_bits) - 1);
  const double size = std::ldexp(exponent == 0 ? fraction : fraction + (1U << mantissa_bits),
                                 std::max(exponent, 1) - bias - mantissa_bits);
  return bits < 0x80 ? size : -size;
}

std::uint64_t bits_for(double value, Kind kind, int size) {
  if (kind != Kind::floating) return static_cast<std::int64_t>(value);
  if (size == 8) return std::bit_cast<std::uint64_t>(value);
  return size == 4 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                   : to_half(static_cast<float>(value));
}

double value_of(std::uint64_t bits, Kind kind, int size) {
  const auto word = static_cast<std::uint32_t>(bits);
  const int spare = 64 - 8 * size;
  switch (kind) {
    case Kind::floating:
      return size == 8   ? std::bit_cast<double>(bits)
             : size == 4 ? std::bit_cast<float>(word)
                         : from_half(word);
    case Kind::brain_floating: return std::bit_cast<float>(word << 16);
    case Kind::e4m3: return (word & 0x7f) == 0x7f ? NAN : small_float(word, 3, 7);
    case Kind::e4m3_fnuz: return word == 0x80 ? NAN : small_float(word, 3, 8);
    case Kind::e5m2: return from_half(word << 8);
    case Kind::e5m2_fnuz: return word == 0x80 ? NAN : small_float(word, 2, 16);
    case Kind::e8m0: return word == 0xff ? NAN : std::ldexp(1.0, static_cast<int>(word) - 127);
    case Kind::signed_integer:
      return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
    case Kind::unsigned_integer: return static_cast<double>(bits);
    default: return bits != 0 ? 1 : 0;
  }
}

}  // namespace

std::uint64_t unsigned_from(std::string_view bytes, bool big_endian) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bits = bits << 8 | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return bits;
}

void ElementFormat::check_size(std::string_view bytes, const Shape& shape) const {
  require(std::ssize(bytes) == shape.elements() * size,
          "the shape {} needs {} bytes of data, but the file has {}", to_string(shape),
          shape.elements() * size, bytes.size());
}

std::string ElementFormat::encode(const HostTensor& tensor) const {
  if (size == size_of(tensor.dtype()) && (size == 4 || kind == Kind::boolean))
    return std::string(bytes_of(tensor));
  std::string bytes;
  bytes.reserve(tensor.elements() * size);
  for (std::int64_t i = 0; i < tensor.elements(); ++i)
    bytes.append(std::bit_cast<std::array<char, 8>>(bits_for(tensor.at(i), kind, size)).data(),
                 size);
  return bytes;
}

DType ElementFormat::dtype() const {
  if (kind == Kind::boolean) return DType::boolean;
  return kind < Kind::signed_integer ? DType::float32 : DType::int32;
}

HostTensor ElementFormat::decode(std::string_view bytes, const Shape& shape) const {
  check_size(bytes, shape);
  HostTensor tensor({shape, dtype()});
  if (size == 4 && !big_endian && kind != Kind::unsigned_integer) {
    std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes().begin());
    return tensor;
  }
  for (std::int64_t i = 0; i < tensor.elements(); ++i) tensor.set(i, element(bytes, i));
  return tensor;
}

double ElementFormat::element(std::string_view bytes, std::int64_t index) const {
  return value_of(unsigned_from(bytes.substr(index * size, size), big_endian), kind, size);
}

}  // namespace lockstep
