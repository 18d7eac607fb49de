#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string_view>

namespace lockstep {

/// The type of a tensor's elements.
enum class DType : std::uint8_t { float32, int32, boolean };

/// The names of an enum's values in files and messages, in the order of declaration.
constexpr std::array<std::string_view, 3> enum_names(DType /*tag*/) {
  return {"float32", "int32", "bool"};
}

/// An enum with an `enum_names` overload.
template <class E>
concept NamedEnum = requires(E value) { enum_names(value); };

/// `float32`, for `DType::float32`.
template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return enum_names(value)[static_cast<std::size_t>(value)];
}

/// The C++ types that stand for dtypes.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, std::int32_t> || std::same_as<T, bool>;

/// The dtype that a C++ type stands for.
template <Element T>
constexpr DType dtype_of = std::same_as<T, float>  ? DType::float32
                           : std::same_as<T, bool> ? DType::boolean
                                                   : DType::int32;

/// Calls `function` with a zero of the C++ type that stands for `dtype`.
template <class Function>
decltype(auto) with_element_type(DType dtype, Function&& function) {
  if (dtype == DType::float32) return function(float{});
  if (dtype == DType::int32) return function(std::int32_t{});
  return function(bool{});
}

}  // namespace lockstep
