#pragma once

#include <lockstep/dtype.h>

namespace lockstep {

/// An element type as a model declares it. Engines hold each float as `float32`, and each integer
/// as `int32`.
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
  boolean
};
constexpr std::array<std::string_view, 13> enum_names(ElementType /*tag*/) {
  return {"float32", "float16", "bfloat16", "float64", "int8",   "uint8", "int16",
          "uint16",  "int32",   "uint32",   "int64",   "uint64", "bool"};
}

/// What an engine holds it as.
constexpr DType dtype_for(ElementType type) {
  return type == ElementType::boolean ? DType::boolean
         : type < ElementType::int8   ? DType::float32
                                      : DType::int32;
}

/// The type that has just that dtype's values.
constexpr ElementType type_for(DType dtype) {
  return dtype == DType::float32 ? ElementType::float32
         : dtype == DType::int32 ? ElementType::int32
                                 : ElementType::boolean;
}

}  // namespace lockstep
