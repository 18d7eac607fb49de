#include "common/formats/element_format.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/tensor/half.h"

namespace lockstep {
namespace {

using Kind = ElementFormat::Kind;

static_assert(std::endian::native == std::endian::little);

double value_of(std::uint64_t bits, Kind kind, int size) {
  const auto word = static_cast<std::uint32_t>(bits);
  const int spare = 64 - 8 * size;
  switch (kind) {
    case Kind::floating:
      return size == 8   ? std::bit_cast<double>(bits)
             : size == 4 ? std::bit_cast<float>(word)
                         : from_half(word);
    case Kind::brain_floating: return std::bit_cast<float>(word << 16);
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

HostTensor ElementFormat::decode(std::string_view bytes, const Shape& shape) const {
  require(std::ssize(bytes) == shape.elements() * size,
          "the shape {} needs {} bytes of data, but the file has {}", to_string(shape),
          shape.elements() * size, bytes.size());
  const bool floats = kind == Kind::floating || kind == Kind::brain_floating;
  HostTensor tensor({shape, floats                  ? DType::float32
                            : kind == Kind::boolean ? DType::boolean
                                                    : DType::int32});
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
