#include "common/base/files.h"
#include "common/base/text.h"
#include "common/formats/npy_header.h"
#include "common/onnx/definition.h"

namespace lockstep {
namespace lowering {
namespace {

/// ONNX's number for each type, in the order of ElementType. It has no TF32.
constexpr std::array<std::int64_t, element_types.size()> type_numbers{
    1, 10, 16, 11, 3, 2, 5, 4, 6, 12, 7, 13, 9, -1, 17, 18, 19, 20, 24, 23, 22, 21, 26, 25};

/// Each element in a byte of its own. The first of a byte has its low bits.
std::string unpacked(std::string_view bytes, int bits, std::int64_t count) {
  std::string elements(count, '\0');
  for (std::int64_t i = 0; i < count; ++i)
    elements[i] = static_cast<char>(bytes[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1));
  return elements;
}

}  // namespace

std::optional<ElementType> type_numbered(std::int64_t number) {
  const auto* row = std::ranges::find(type_numbers, number);
  if (row == type_numbers.end() || number < 0) return std::nullopt;
  return static_cast<ElementType>(row - type_numbers.begin());
}

std::string lacking_type(std::int64_t number) {
  static const std::map<std::int64_t, std::string> names{
      {0, "undefined"}, {8, "string"}, {14, "complex64"}, {15, "complex128"}};
  return "the type " + (names.contains(number) ? names.at(number) : std::to_string(number));
}

std::int64_t number_of_type(ElementType type) { return type_numbers.at(static_cast<int>(type)); }

Constant decode_constant(std::string_view bytes, ElementType type, const Shape& shape) {
  const ElementFormat format = format_of(type);
  if (bits_in(type) < 8) {
    const std::int64_t size = stored_bytes(type, shape);
    require(std::ssize(bytes) == size, "the shape {} needs {} bytes of data, but the file has {}",
            to_string(shape), size, bytes.size());
    return {type, std::make_shared<HostTensor>(
                      format.decode(unpacked(bytes, bits_in(type), shape.elements()), shape))};
  }
  format.check_size(bytes, shape);
  if (dtype_for(type) != DType::int32 && type != ElementType::float64)
    return {type, std::make_shared<HostTensor>(format.decode(bytes, shape))};
  const auto element = [&](std::int64_t i) -> Wide {
    if (type != ElementType::int64 && type != ElementType::uint64) return format.element(bytes, i);
    const std::uint64_t bits = unsigned_from(bytes.substr(8 * i, 8));
    return type == ElementType::uint64 ? Wide(bits) : Wide(static_cast<std::int64_t>(bits));
  };
  return constant_from(element, type, shape);
}

std::string encode_constant(const Constant& constant) {
  const ElementType type = constant.type;
  const HostTensor& values = *constant.values;
  std::string elements = format_of(type).encode(values);
  for (std::size_t i = 0; constant.true_values && i < constant.true_values->size(); ++i) {
    const Wide value = (*constant.true_values)[i];
    const std::uint64_t word =
        type == ElementType::float64 ? std::bit_cast<std::uint64_t>(static_cast<double>(value))
        : value < 0                  ? static_cast<std::int64_t>(value)
                    : static_cast<std::uint64_t>(std::min(value, Wide{UINT64_MAX}));
    elements.replace(i * size_of(type), size_of(type),
                     std::bit_cast<std::array<char, 8>>(word).data(), size_of(type));
  }
  const int bits = bits_in(type);
  if (bits >= 8) return elements;
  std::string bytes(stored_bytes(type, values.shape()), '\0');
  for (std::int64_t i = 0; i < values.elements(); ++i) {
    char& byte = bytes[i * bits / 8];
    byte = static_cast<char>(byte | (elements[i] & ((1 << bits) - 1)) << i * bits % 8);
  }
  return bytes;
}

std::string encode_as_npy(const Constant& constant) {
  std::string file = encode_npy_as(*constant.values, constant.type);
  if (!constant.true_values) return file;
  const std::string data = encode_constant(constant);
  return file.replace(file.size() - data.size(), data.size(), data);
}

}  // namespace lowering

void save_npy(const std::string& path, const HostTensor& tensor, ElementType type) {
  write_file(path, encode_npy_as(tensor, type));
}

}  // namespace lockstep
