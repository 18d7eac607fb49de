#include "common/formats/element_format.h"

#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/tensor/half.h"

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A signed 8-bit float that is not NaN or infinite.
double small_float(std::uint32_t bits, ElementType type) {
  const int fraction_bits = significant_bits(type) - 1;
  const auto exponent = static_cast<int>((bits & 0x7f) >> fraction_bits);
  const std::uint32_t fraction = bits & ((1U << fraction_bits) - 1);
  const double size = smallest_normal(type) * epsilon_of(type) *
                      std::ldexp(exponent == 0 ? fraction : fraction + (1U << fraction_bits),
                                 std::max(exponent, 1) - 1);
  return bits < 0x80 ? size : -size;
}

double value_of(std::uint64_t bits, ElementType type) {
  using enum ElementType;
  const auto word = static_cast<std::uint32_t>(bits);
  switch (type) {
    case float64: return std::bit_cast<double>(bits);
    case float32:
    case tf32: return std::bit_cast<float>(word);
    case float16: return from_half(word);
    case bfloat16: return std::bit_cast<float>(word << 16);
    case float8_e4m3: return (word & 0x7f) == 0x7f ? NAN : small_float(word, type);
    case float8_e5m2: return from_half(word << 8);
    case float8_e4m3fnuz:
    case float8_e5m2fnuz: return word == 0x80 ? NAN : small_float(word, type);
    case float8_e8m0:
      return word == 0xff ? NAN : std::ldexp(smallest_normal(type), static_cast<int>(word));
    case float4_e2m1: return small_float((word & 8) << 4 | (word & 7), type);
    case boolean: return bits != 0 ? 1 : 0;
    default: break;
  }
  if (kind_of(type) == NumberKind::unsigned_integer) return static_cast<double>(bits);
  const int spare = 64 - bits_in(type);
  return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
}

/// For a float of at most 8 bits.
std::uint64_t nearest_code(double value, ElementType type) {
  const auto distance = [&](std::uint64_t code) {
    const double own = value_of(code, type);
    const bool is_same = std::isnan(value) ? std::isnan(own) : own == value;
    return std::pair(is_same ? 0 : std::fmin(std::abs(own - value), HUGE_VAL),
                     std::signbit(own) != std::signbit(value));
  };
  std::uint64_t nearest = 0;
  for (std::uint64_t code = 1; code < 1U << bits_in(type); ++code)
    nearest = distance(code) < distance(nearest) ? code : nearest;
  return nearest;
}

std::uint64_t bits_for(double value, ElementType type) {
  if (kind_of(type) != NumberKind::floating) return static_cast<std::int64_t>(value);
  if (is_storage_type(type)) return nearest_code(value, type);
  if (type == ElementType::float64) return std::bit_cast<std::uint64_t>(value);
  const auto single = static_cast<float>(value);
  if (type == ElementType::float16) return to_half(single);
  // The other types have the exponent of a float32, and so are its upper bytes.
  return std::bit_cast<std::uint32_t>(Rounder(type)(single)) >> (32 - 8 * size_of(type));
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
  require(std::ssize(bytes) == shape.elements() * size(),
          "the shape {} needs {} bytes of data, but the file has {}", to_string(shape),
          shape.elements() * size(), bytes.size());
}

std::string ElementFormat::encode(const HostTensor& tensor) const {
  if (type == type_for(tensor.dtype())) return std::string(bytes_of(tensor));
  std::string bytes;
  bytes.reserve(tensor.elements() * size());
  for (std::int64_t i = 0; i < tensor.elements(); ++i)
    bytes.append(std::bit_cast<std::array<char, 8>>(bits_for(tensor.at(i), type)).data(), size());
  return bytes;
}

HostTensor ElementFormat::decode(std::string_view bytes, const Shape& shape) const {
  check_size(bytes, shape);
  HostTensor tensor({shape, dtype()});
  if (!big_endian && (type == ElementType::float32 || type == ElementType::int32)) {
    std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes().begin());
    return tensor;
  }
  for (std::int64_t i = 0; i < tensor.elements(); ++i) tensor.set(i, element(bytes, i));
  return tensor;
}

double ElementFormat::element(std::string_view bytes, std::int64_t index) const {
  return value_of(unsigned_from(bytes.substr(index * size(), size()), big_endian), type);
}

}  // namespace lockstep
