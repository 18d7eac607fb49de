#pragma once

// The functions that lowerings are written in.

#include "common/base/text.h"
#include "common/import/builder.h"

namespace lockstep::lowering {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A step. Its first operand must be there.
Wire op(std::string_view name, const Wires& operands, const std::any& options = NoOptions{});
/// A step of arithmetic, in its own type: a narrow integer wraps, and a wide one that has wrapped
/// is an error.
Wire checked(std::string_view name, const Wires& operands, const std::any& options);
/// The same, for operands of one type.
Wire exact(std::string_view name, const Wires& operands, const std::any& options = NoOptions{});

/// A wire, or a number that takes the type of the wire beside it.
template <class T>
concept Side = std::same_as<T, Wire> || std::is_arithmetic_v<T>;

inline Wire binary(std::string_view name, const Wire& a, const Wire& b) { return op(name, {a, b}); }
inline Wire binary(std::string_view name, const Wire& a, double b) {
  return op(name, {a, a.like(b)});
}
inline Wire binary(std::string_view name, double a, const Wire& b) {
  return op(name, {b.like(a), b});
}

Wire operator+(const Side auto& a, const Side auto& b) { return binary("add", a, b); }
Wire operator-(const Side auto& a, const Side auto& b) { return binary("sub", a, b); }
Wire operator*(const Side auto& a, const Side auto& b) { return binary("mul", a, b); }
Wire operator/(const Side auto& a, const Side auto& b) { return binary("div", a, b); }
Wire operator<(const Side auto& a, const Side auto& b) { return binary("less", a, b); }
Wire operator>(const Side auto& a, const Side auto& b) { return binary("greater", a, b); }
inline Wire where(const Wire& condition, const Wire& a, const Wire& b) {
  return op("where", {condition, a, b}).as(a.type);
}
/// Either may be left out.
inline Wire plus(const Wire& a, const Wire& b) { return a && b ? a + b : a ? a : b; }
/// For integers, with both ends included.
inline Wire is_between(const Wire& x, double least, double greatest) {
  return binary("logical_and", x > least - 1, x < greatest + 1);
}

// Guards.

/// Has a run fail unless each index is on an axis of that size. A negative one counts from the end.
void guard_indices(const Wire& indices, std::int64_t size);
/// Has a run fail unless each length is from 0 to `longest`.
void guard_lengths(const Wire& lengths, std::int64_t longest);
/// Has a run fail if an integer is so large that `float32` may round it.
void guard_fits_float(const Wire& integers);
/// For integers that go through floats: has a run fail if its engine holds floats as halves.
void guard_against_halves(const Wire& integers);

// Values that lowering needs now.

Dims integers_of(const Wire& x);
std::vector<double> numbers_of(const Wire& x);
double number_of(const Wire& scalar);

/// A constant for the graph of `beside`.
Wire constant(const Wire& beside, ElementType type, const Shape& shape,
              const std::function<Wide(std::int64_t index)>& value_at);
/// 0, 1, 2 and so on, of type `int64`, along `axis` of a tensor of that rank.
Wire iota(const Wire& beside, std::int64_t count, int axis = 0, int rank = 1);

/// To a dtype, with no wrapping, rounding or guard for a narrow or a wide type.
Wire held_as(const Wire& x, ElementType type);
/// As `float32`, unless it is `float64`.
inline Wire as_float(const Wire& x) {
  return x.type == ElementType::float64 ? x : held_as(x, ElementType::float32);
}
/// Integers that have been computed in 32 bits, wrapped to their own type.
Wire wrapped(const Wire& x);
/// The same integers, with a guard that their own type holds them.
Wire within_range(const Wire& x);

// Movement. None adds a step that would change nothing.

Wire reshaped(const Wire& x, const Dims& shape);
Wire permuted(const Wire& x, const Dims& order);
Wire expanded(const Wire& x, const Shape& shape);
/// A vector, with 1s after it so that it lies along `axis` of a tensor of that rank.
Wire along(const Wire& vector, int axis, int rank);
Wire with_axis(const Wire& x, int axis);
Wire without_axis(const Wire& x, int axis);
Wire part(const Wire& x, std::int64_t axis, std::int64_t first, std::int64_t count,
          std::int64_t step = 1);
/// One position along an axis, which goes.
inline Wire item(const Wire& x, int axis, std::int64_t position) {
  return without_axis(part(x, axis, position, 1), axis);
}
Wire joined(const Wires& parts, std::int64_t axis);
/// Cells before and after each axis; a negative number cuts.
Wire padded(const Wire& x, const std::vector<Pair>& cells, PadMode mode = PadMode::constant,
            double value = 0);
/// The same for one axis.
Wire padded(const Wire& x, int axis, const Pair& cells, double value = 0);

Wire reduced(std::string_view name, const Wire& x, const Dims& axes);
/// Those from `first` on.
Dims last_axes(const Wire& x, std::int64_t first);

}  // namespace lockstep::lowering
