#include "common/base/files.h"
#include "common/formats/npy_header.h"
#include "common/onnx/definition.h"

namespace lockstep {
namespace lowering {
namespace {

/// ONNX's number for each type that a model may declare, in the order of ElementType.
constexpr std::array<std::int64_t, 13> type_numbers{1, 10, 16, 11, 3, 2, 5, 4, 6, 12, 7, 13, 9};

}  // namespace

std::optional<ElementType> type_numbered(std::int64_t number) {
  const auto* row = std::ranges::find(type_numbers, number);
  if (row == type_numbers.end()) return std::nullopt;
  return static_cast<ElementType>(row - type_numbers.begin());
}

std::string lacking_type(std::int64_t number) {
  static const std::map<std::int64_t, std::string> names{
      {0, "undefined"},     {8, "string"},
      {14, "complex64"},    {15, "complex128"},
      {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"},
      {19, "float8e5m2"},   {20, "float8e5m2fnuz"},
      {21, "uint4"},        {22, "int4"},
      {23, "float4e2m1"},   {24, "float8e8m0"},
      {25, "uint2"},        {26, "int2"}};
  return "the type " + (names.contains(number) ? names.at(number) : std::to_string(number));
}

std::int64_t number_of_type(ElementType type) { return type_numbers.at(static_cast<int>(type)); }

Constant decode_constant(std::string_view bytes, ElementType type, const Shape& shape) {
  const ElementFormat format = format_of(type);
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

}  // namespace lowering

void save_npy(const std::string& path, const HostTensor& tensor, ElementType type) {
  write_file(path, encode_npy_as(tensor, type));
}

}  // namespace lockstep
