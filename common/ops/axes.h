#pragma once

// Axis and broadcasting rules. Each function throws InvalidArgument with the rule that is broken.

#include <bitset>
#include <optional>

#include <lockstep/shape.h>

namespace lockstep {

using AxisSet = std::bitset<Shape::max_rank>;

/// The axis counted from the front.
int resolve_axis(std::int64_t axis, int rank);
/// The axes of a list without repeats, or all of them if there is no list.
AxisSet resolve_axes(const std::optional<Dims>& axes, int rank);
/// The permutation counted from the front, or the reversal if there is none.
Dims resolve_permutation(const std::optional<Dims>& permutation, int rank);

Shape permuted(const Shape& shape, const Dims& permutation);
/// What is left of `shape` after reducing `axes`.
Shape reduced(const Shape& shape, AxisSet axes, bool keep_dims);
/// How many elements go into each element of that.
std::int64_t reduced_count(const Shape& shape, AxisSet axes);
/// `axis` alone, and `axis` with all that follow it.
AxisSet one_axis(std::int64_t axis, int rank);
AxisSet axes_from(std::int64_t axis, int rank);

/// A row-major array seen as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, std::int64_t given_axis);

  int axis;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

Shape broadcast(const Shape& a, const Shape& b);
/// Checks that the operand called `name` broadcasts to `target` without enlarging it.
void require_broadcasts_to(std::string_view name, const Shape& operand, const Shape& target);

/// The distance between neighbours on each axis of a dense row-major array.
Dims strides_of(const Shape& shape);
/// The strides that read `shape` as if it had `rank` axes, repeating where its size is 1.
Dims broadcast_strides(const Shape& shape, int rank);

}  // namespace lockstep
