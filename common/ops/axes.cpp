#include "common/ops/axes.h"

#include <algorithm>

#include "common/base/text.h"

namespace lockstep {

int resolve_axis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet resolve_axes(const std::optional<Dims>& axes, int rank) {
  if (!axes) return {(1U << rank) - 1};
  AxisSet chosen;
  for (const std::int64_t given : *axes) {
    const int axis = resolve_axis(given, rank);
    require(!chosen[axis], "axis {} is repeated", axis);
    chosen.set(axis);
  }
  return chosen;
}

Dims resolve_permutation(const std::optional<Dims>& permutation, int rank) {
  require(!permutation || std::ssize(*permutation) == rank,
          "perm must have one entry for each of the {} axes", rank);
  resolve_axes(permutation, rank);
  Dims sources(rank);
  for (int axis = 0; axis < rank; ++axis) {
    sources[axis] = permutation ? resolve_axis((*permutation)[axis], rank) : rank - 1 - axis;
  }
  return sources;
}

Shape permuted(const Shape& shape, const Dims& permutation) {
  return collect<std::int64_t>(permutation, [&](std::int64_t axis) { return shape[axis]; });
}

Shape reduced(const Shape& shape, AxisSet axes, bool keep_dims) {
  Dims sizes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!axes[axis] || keep_dims) sizes.push_back(axes[axis] ? 1 : shape[axis]);
  }
  return sizes;
}

std::int64_t reduced_count(const Shape& shape, AxisSet axes) {
  return reduced(shape, ~axes, false).elements();
}

AxisSet one_axis(std::int64_t axis, int rank) { return AxisSet().set(resolve_axis(axis, rank)); }

AxisSet axes_from(std::int64_t axis, int rank) {
  return {(1U << rank) - (1U << resolve_axis(axis, rank))};
}

AroundAxis::AroundAxis(const Shape& shape, std::int64_t given_axis)
    : axis(resolve_axis(given_axis, shape.rank())),
      outer(shape.elements(0, axis)),
      length(shape[axis]),
      inner(shape.elements(axis + 1, shape.rank())) {}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a == b) return a;
  Dims sizes = a.padded_to(b.rank()).dims();
  const Shape other = b.padded_to(a.rank());
  for (int axis = 0; axis < other.rank(); ++axis) {
    if (sizes[axis] == 1) {
      sizes[axis] = other[axis];
    } else if (other[axis] != 1 && other[axis] != sizes[axis]) {
      throw InvalidArgument(fmt::format("{} and {} do not broadcast: sizes {} and {} differ",
                                        to_string(a), to_string(b), sizes[axis], other[axis]));
    }
  }
  return sizes;
}

void require_broadcasts_to(std::string_view name, const Shape& operand, const Shape& target) {
  const auto fits = [](std::int64_t size, std::int64_t to) { return size == 1 || size == to; };
  if (!std::ranges::equal(operand.padded_to(target.rank()), target, fits)) {
    throw InvalidArgument(
        fmt::format("{} {} does not broadcast to {}", name, to_string(operand), to_string(target)));
  }
}

Dims strides_of(const Shape& shape) {
  Dims strides(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = shape.elements(axis + 1, shape.rank());
  }
  return strides;
}

Dims broadcast_strides(const Shape& shape, int rank) {
  const Shape padded = shape.padded_to(rank);
  Dims strides = strides_of(padded);
  for (int axis = 0; axis < rank; ++axis) {
    if (padded[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace lockstep
