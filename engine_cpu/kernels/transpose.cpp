#include "common/base/numeric.h"
#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

/// [batch, rows, columns] to [batch, columns, rows], in strips across the longer side.
void transpose_matrices(Workspace& workspace, const Array& x, const Array& y, std::int64_t rows,
                        std::int64_t columns) {
  workspace.paths.took("transpose.tiles");
  const bool is_tall = rows > columns;
  const std::int64_t length = std::max(rows, columns);
  const std::int64_t breadth = std::min(rows, columns);
  const std::int64_t width = widest_packet * ceil_div(4 * widest_packet, breadth);
  const std::int64_t strips = ceil_div(length, width);
  const std::int64_t batch = x.shape.elements() / (rows * columns);
  workspace.in_parallel(
      batch * strips, width * std::max(breadth, widest_packet),
      [=, &routines = workspace.routines](Share share) {
        for (std::int64_t strip = share.first; strip < share.end; ++strip) {
          const std::int64_t start = strip / strips * rows * columns;
          const std::int64_t first = strip % strips * width;
          const std::int64_t count = std::min(width, length - first);
          routines.transpose({data(x) + start + first * (is_tall ? columns : 1), columns,
                              data(y) + start + first * (is_tall ? 1 : rows), rows,
                              is_tall ? count : rows, is_tall ? columns : count});
        }
      });
}

}  // namespace

Array transpose(Workspace& workspace, const Array& x, const Dims& permutation) {
  const Shape shape = permuted(x.shape, permutation);
  const Dims source_strides = strides_of(x.shape);
  const StridedReader reader(
      x, shape.dims(),
      collect<std::int64_t>(permutation, [&](std::int64_t axis) { return source_strides[axis]; }));
  const auto& axes = reader.axes();
  if (!x.storage || axes.size() == 1) return x.as(shape);
  // With its neighbouring axes merged, it may be a batch of matrices.
  const bool swaps_two_runs =
      axes.size() <= 3 && axes[1].stride == 1 && axes[0].stride == axes[1].size;
  if (!swaps_two_runs || x.dtype == DType::boolean) return reader.read_all(workspace, shape);
  Array y = workspace.allocate({shape, x.dtype});
  transpose_matrices(workspace, x, y, axes[0].size, axes[1].size);
  return y;
}

}  // namespace lockstep::cpu
