#include "common/ops/matmul.h"

#include "engine_cpu/kernels/products.h"

namespace lockstep::cpu {
namespace {

/// A vector and a matrix, whose long inner axes both lie in a row.
bool is_dot_products(const MatmulGeometry& sizes) {
  const bool a_lies_along = !sizes.transpose_a || sizes.m == 1;
  const bool b_lies_along = sizes.transpose_b || sizes.n == 1;
  return std::min(sizes.m, sizes.n) == 1 && a_lies_along && b_lies_along && sizes.k >= short_sum;
}

void multiply_by_dots(Workspace& workspace, const Array& a, const Array& b, const Array& y,
                      const MatmulGeometry& sizes, const Epilogue& epilogue) {
  workspace.paths.took("matmul.dot");
  const std::int64_t k = sizes.k;
  const std::int64_t rows = sizes.m * sizes.n;
  const bool a_is_matrix = sizes.n == 1;
  workspace.in_parallel(
      y.shape.elements(), k,
      [=, &routines = workspace.routines, matrices = a_is_matrix ? a : b,
       vectors = a_is_matrix ? b : a,
       matrix_of = Batches(a_is_matrix ? sizes.batch_a : sizes.batch_b, sizes.batch),
       vector_of = Batches(a_is_matrix ? sizes.batch_b : sizes.batch_a, sizes.batch)](Share share) {
        for (std::int64_t at = share.first, count = 0; at < share.end; at += count) {
          const auto [batch, row] = std::div(at, rows);
          count = std::min(rows - row, share.end - at);
          routines.dot(data(matrices) + (matrix_of(batch) * rows + row) * k,
                       data(vectors) + vector_of(batch) * k, count, k, data(y) + at);
        }
        epilogue.apply(share.first, share.end);
      });
}

void multiply_in_bands(Workspace& workspace, const Array& a, const Array& b, const Array& y,
                       const MatmulGeometry& sizes, const Epilogue& epilogue) {
  workspace.paths.took("matmul.gemm");
  const std::int64_t k = sizes.k;
  const std::int64_t n = sizes.n;
  // With one factor for all, the batch is just more rows.
  const bool is_one_matrix = sizes.batch_b.elements() == 1 && !sizes.transpose_a;
  const std::int64_t batch = is_one_matrix ? 1 : sizes.batch.elements();
  const std::int64_t m = y.shape.elements() / n / batch;
  const Factors factors(workspace, b, sizes, m);
  const Matrix steps{nullptr, sizes.transpose_a ? 1 : k, sizes.transpose_a ? m : 1};
  // A factor with fewer columns than there are rows is not worth moving the rows for.
  const bool is_fresh = !workspace.is_weight(b) && 2 * n > m;
  Bands(workspace, batch, m, k, n, epilogue,
        is_fresh ? Bands::Split::panels_if_even : Bands::Split::rows_unless_few)
      .run(epilogue,
           [=, a_of = Batches(sizes.batch_a, sizes.batch),
            b_of = Batches(sizes.batch_b, sizes.batch)](const Band& band, const Epilogue& after) {
             const auto [matrix, row] = std::div(band.row, m);
             const float* first =
                 k == 0 ? nullptr : data(a) + a_of(matrix) * m * k + row * steps.row_step;
             factors.multiply({.a = {first, k == 0 ? 0 : steps.row_step, steps.column_step},
                               .c = data(y) + band.row * n + band.column,
                               .c_step = n,
                               .m = band.rows,
                               .n = band.columns,
                               .finish = after.finish(band.column)},
                              b_of(matrix), band.column);
           });
}

Array matmul(Workspace& workspace, const Args& args) {
  const auto& options = args.options<MatmulOptions>();
  const MatmulGeometry sizes(args[0].shape, args[1].shape, options);
  Array y = workspace.allocate(args.result);
  const bool by_dots = is_dot_products(sizes);
  (by_dots ? multiply_by_dots : multiply_in_bands)(
      workspace, args[0], args[1], y, sizes,
      Epilogue(workspace, {args, options}, y, by_dots ? 0 : sizes.n));
  return y;
}

}  // namespace

void add_matmul_kernels(Kernels& kernels) { kernels["matmul"] = matmul; }

}  // namespace lockstep::cpu
