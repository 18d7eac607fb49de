#include <Eigen/Core>

#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/strided.h"

namespace lockstep::cpu {
namespace {

template <int Side>
using Square = Eigen::Matrix<float, Side, Side, Eigen::RowMajor>;
template <int Side>
using SquareIn = Eigen::Map<Square<Side>, Eigen::Unaligned, Eigen::OuterStride<>>;

/// Eigen transposes in registers a square whose side is that of a vector.
void transpose_tile(float* from, std::int64_t from_stride, float* into, std::int64_t into_stride) {
  constexpr int side = std::min<int>(Eigen::internal::packet_traits<float>::size, tile_side);
  for (int i = 0; i < tile_side; i += side) {
    for (int j = 0; j < tile_side; j += side) {
      Square<side> square =
          SquareIn<side>(from + i * from_stride + j, Eigen::OuterStride<>(from_stride));
      square.transposeInPlace();
      SquareIn<side>(into + j * into_stride + i, Eigen::OuterStride<>(into_stride)) = square;
    }
  }
}

/// [batch, rows, columns] to [batch, columns, rows]. A last tile overlaps the one before it.
void transpose_matrices(Workspace& workspace, float* x, float* y, std::int64_t batch,
                        std::int64_t rows, std::int64_t columns) {
  workspace.paths.took("transpose.tiles");
  // The last strip takes what is left over too, so that no two threads write one element.
  const std::int64_t strips = columns / tile_side;
  workspace.in_parallel(batch * strips, tile_side * rows, [&](Share share) {
    for (std::int64_t strip = share.first; strip < share.end; ++strip) {
      const std::int64_t start = strip / strips * rows * columns;
      const std::int64_t first = strip % strips * tile_side;
      const std::int64_t end = strip % strips + 1 == strips ? columns : first + tile_side;
      for (std::int64_t across = first; across < end; across += tile_side) {
        for (std::int64_t down = 0; down < rows; down += tile_side) {
          const std::int64_t row = std::min(down, rows - tile_side);
          const std::int64_t column = std::min(across, columns - tile_side);
          transpose_tile(x + start + row * columns + column, columns,
                         y + start + column * rows + row, rows);
        }
      }
    }
  });
}

}  // namespace

Array transpose(Workspace& workspace, const Array& x, const Dims& permutation) {
  const Shape shape = permuted(x.shape, permutation);
  const int rank = shape.rank();
  // Whether it keeps the axes before `kept`, and swaps those before `split` with the rest.
  int kept = 0;
  while (kept < rank && permutation[kept] == kept) ++kept;
  if (kept == rank) return x;
  const int split = static_cast<int>(permutation[kept]);
  bool swaps_two_runs = true;
  for (int axis = kept; axis < rank; ++axis) {
    swaps_two_runs =
        swaps_two_runs && permutation[axis] == kept + (axis - kept + split - kept) % (rank - kept);
  }
  const std::int64_t rows = x.shape.elements(kept, split);
  const std::int64_t columns = x.shape.elements(split, rank);
  if (swaps_two_runs && x.storage && x.dtype == DType::float32 &&
      std::min(rows, columns) >= tile_side) {
    Array y = workspace.allocate({shape});
    transpose_matrices(workspace, data<float>(x), data<float>(y), x.shape.elements(0, kept), rows,
                       columns);
    return y;
  }

  const Dims source_strides = strides_of(x.shape);
  Dims strides(rank);
  for (int axis = 0; axis < rank; ++axis) strides[axis] = source_strides[permutation[axis]];
  return StridedReader(x, shape.dims(), strides).read_all(workspace, shape);
}

}  // namespace lockstep::cpu
