#pragma once

// Engines hold a 64-bit value in 32 bits. Where that changes it, the engine's value is a stand-in:
// the nearest `int32` or `float32`. This says what each op can do with such values.

#include "common/import/constant.h"

namespace lockstep::lowering {

/// Whether the op only moves the elements of that operand.
bool moves(std::string_view op, std::size_t position);
/// Whether the op gives a stand-in for its true result, when that operand is a stand-in.
bool passes_stand_in(std::string_view op, std::size_t position);
/// Whether the op's `float32` result is the one that `float64` gives for the same operands.
bool never_rounds(std::string_view op);

/// Whether the op's integer result may be larger than any of its operands.
bool may_grow(std::string_view op);

/// An elementwise op on true values. One of a single operand ignores the second.
struct WideOp {
  template <class Function>
  WideOp(Function function) : on_floats(function), on_integers(function) {}

  double (*on_floats)(double, double);
  Wide (*on_integers)(Wide, Wide);
};

/// Null for an op that constants cannot be folded through in 64 bits.
const WideOp* wide_op(std::string_view op);

/// Whether an integer type holds the value.
bool holds(ElementType type, Wide value);
/// Casts a true value as C does, but does not round it to a float type. Throws InvalidArgument.
Wide cast_of(Wide value, ElementType from, ElementType to);

}  // namespace lockstep::lowering
