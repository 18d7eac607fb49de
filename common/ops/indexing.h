#pragma once

// Where indices point. Gathers and scatters see x as a list of slices, and turn each entry of their
// indices into an address: the number of a slice. Each constructor throws InvalidArgument.

#include <lockstep/shape.h>

namespace lockstep {

/// Each index stands for one element: that at its own coordinates, but for the one along `axis`.
struct ElementAddressing {
  ElementAddressing(const Shape& x, const Shape& indices, std::int64_t given_axis);

  int axis;
};

/// Each tuple along the last axis of the indices holds the leading coordinates of a slice.
struct TupleAddressing {
  TupleAddressing(const Shape& x, const Shape& indices, std::int64_t batch_dims);

  /// The sizes that a tuple counts along.
  Dims extents;
  /// The indices without their last axis.
  Shape tuples;
  std::int64_t tuples_per_batch = 0;
  /// The elements of one slice.
  std::int64_t width = 0;
  /// A slice for each tuple.
  Shape gathered;
};

}  // namespace lockstep
