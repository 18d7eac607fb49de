#pragma once

// What tracing tells of one call of a reference function.

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// Any type of the table, where a file may name only some.
ElementType element_type_named(std::string_view name);

struct TracedValue {
  enum class Kind : std::uint8_t {
    /// It lies within an op that the reference calls.
    inner,
    /// A kernel may store it: it is the result of such an op, or a factor within one.
    visible,
    /// The reference itself rounds it to its type.
    cast
  };

  /// Empty for an operand of the call, and for a constant.
  std::string op;
  /// The positions of earlier values. An operand that is left out is -1.
  Dims operands;
  Dict attributes;
  Dims shape;
  /// The type that it has when the reference runs.
  std::string type;
  Kind kind = Kind::inner;
  /// Those of an operand or a constant.
  Listed values;

  LOCKSTEP_FIELDS(op, operands, attributes, shape, type, kind)
};

constexpr std::array<std::string_view, 3> enum_names(TracedValue::Kind /*tag*/) {
  return {"inner", "visible", "cast"};
}

/// A tensor, and the type that it had before it became `float32` or `int32`.
struct TypedTensor {
  Listed values;
  ElementType type = ElementType::float32;
};

struct TracedCall {
  /// By position, whether any of `wanted` depends on the value.
  std::vector<bool> needed_for(const Dims& wanted) const;

  /// The call's operands come first, in order.
  std::vector<TracedValue> values;
  std::size_t operand_count = 0;
  /// The position of each result's value.
  Dims results;
  /// What the function itself gave in `float64`, with the types that it gives as it is written.
  std::vector<TypedTensor> own_results;
  /// Whether the operands' values chose a shape, so that the trace holds for no other values.
  bool depends_on_values = false;
};

}  // namespace lockstep::fuzz
