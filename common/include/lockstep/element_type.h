#pragma once

// Every number format that lockstep knows, and one table that describes them.

#include <lockstep/fields.h>

namespace lockstep {

/// A number format. Engines hold each float as `float32`, and each integer as `int32`.
enum class ElementType : std::uint8_t {
  float32,
  float16,
  bfloat16,
  float64,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean,
  // An engine may compute in this type, but no file declares it.
  tf32,
  // An `fnuz` type has NaN in the place of -0.
  float8_e4m3,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0,
  // A model packs several of these into a byte.
  float4_e2m1,
  int4,
  uint4,
  int2,
  uint2
};

enum class NumberKind : std::uint8_t { floating, signed_integer, unsigned_integer, boolean };

/// A row of the table of element types.
struct ElementTypeInfo {
  std::string_view name;
  int bytes;
  NumberKind kind;
  /// A float's leading one counts, and an integer's sign does not.
  int significant_bits;
  double smallest_normal;
  /// For a 64-bit integer, this is rounded up to a power of two.
  double largest_finite;
  /// The lower end of an integer's range. It is 0 for the other kinds.
  double least_integer = 0;
};

/// The rows are in the order of ElementType.
inline constexpr auto element_types = std::to_array<ElementTypeInfo>({
    {"float32", 4, NumberKind::floating, 24, 0x1p-126, 0x1.fffffep127},
    {"float16", 2, NumberKind::floating, 11, 0x1p-14, 65504},
    {"bfloat16", 2, NumberKind::floating, 8, 0x1p-126, 0x1.fep127},
    {"float64", 8, NumberKind::floating, 53, 0x1p-1022, 0x1.fffffffffffffp1023},
    {"int8", 1, NumberKind::signed_integer, 7, 1, INT8_MAX, INT8_MIN},
    {"uint8", 1, NumberKind::unsigned_integer, 8, 1, UINT8_MAX},
    {"int16", 2, NumberKind::signed_integer, 15, 1, INT16_MAX, INT16_MIN},
    {"uint16", 2, NumberKind::unsigned_integer, 16, 1, UINT16_MAX},
    {"int32", 4, NumberKind::signed_integer, 31, 1, INT32_MAX, INT32_MIN},
    {"uint32", 4, NumberKind::unsigned_integer, 32, 1, UINT32_MAX},
    {"int64", 8, NumberKind::signed_integer, 63, 1, 0x1p63, -0x1p63},
    {"uint64", 8, NumberKind::unsigned_integer, 64, 1, 0x1p64},
    {"bool", 1, NumberKind::boolean, 1, 1, 1},
    {"tf32", 4, NumberKind::floating, 11, 0x1p-126, 0x1.ffcp127},
    {"float8_e4m3", 1, NumberKind::floating, 4, 0x1p-6, 448},
    {"float8_e4m3fnuz", 1, NumberKind::floating, 4, 0x1p-7, 240},
    {"float8_e5m2", 1, NumberKind::floating, 3, 0x1p-14, 57344},
    {"float8_e5m2fnuz", 1, NumberKind::floating, 3, 0x1p-15, 57344},
    {"float8_e8m0", 1, NumberKind::floating, 1, 0x1p-127, 0x1p127},
    {"float4_e2m1", 1, NumberKind::floating, 2, 1, 6},
    {"int4", 1, NumberKind::signed_integer, 3, 1, 7, -8},
    {"uint4", 1, NumberKind::unsigned_integer, 4, 1, 15},
    {"int2", 1, NumberKind::signed_integer, 1, 1, 1, -2},
    {"uint2", 1, NumberKind::unsigned_integer, 2, 1, 3},
});
static_assert(element_types.size() == static_cast<std::size_t>(ElementType::uint2) + 1);

constexpr const ElementTypeInfo& info_of(ElementType type) {
  return element_types[static_cast<std::size_t>(type)];
}

constexpr std::string_view name_of(ElementType type) { return info_of(type).name; }
/// The bytes in one element that is not packed.
constexpr int size_of(ElementType type) { return info_of(type).bytes; }
constexpr int bits_in(ElementType type) {
  return type >= ElementType::int2 ? 2 : type >= ElementType::float4_e2m1 ? 4 : 8 * size_of(type);
}
/// Whether NumPy lacks it, and models use it only to store values: a float of 8 bits, or any
/// narrower type.
constexpr bool is_storage_type(ElementType type) { return type > ElementType::tf32; }
constexpr NumberKind kind_of(ElementType type) { return info_of(type).kind; }
/// A float's leading one counts.
constexpr int significant_bits(ElementType type) { return info_of(type).significant_bits; }
/// The distance from 1 to the next value of a float type.
constexpr double epsilon_of(ElementType type) {
  return 1 / static_cast<double>(std::uint64_t{1} << (significant_bits(type) - 1));
}
/// Below this, an engine may take a value for zero.
constexpr double smallest_normal(ElementType type) { return info_of(type).smallest_normal; }
constexpr double largest_finite(ElementType type) { return info_of(type).largest_finite; }

/// The dtype in which an engine holds the type.
constexpr DType dtype_for(ElementType type) {
  return kind_of(type) == NumberKind::floating  ? DType::float32
         : kind_of(type) == NumberKind::boolean ? DType::boolean
                                                : DType::int32;
}

/// The type that has just that dtype's values.
constexpr ElementType type_for(DType dtype) {
  return dtype == DType::float32 ? ElementType::float32
         : dtype == DType::int32 ? ElementType::int32
                                 : ElementType::boolean;
}

/// The bytes in one element.
constexpr std::int64_t size_of(DType dtype) { return size_of(type_for(dtype)); }

/// Reads only the types that a model or a case may declare.
template <>
struct Codec<ElementType> {
  static ElementType decode(const Value& value);
  static Value encode(ElementType type) { return name_of(type); }
  static std::string type();
};

}  // namespace lockstep
