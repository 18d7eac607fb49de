#include "common/ops/matmul.h"

#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

/// Which of an operand's matrices serves matrix `index` of the result.
std::int64_t source_batch(std::int64_t index, const Shape& batch, const Dims& strides) {
  std::int64_t source = 0;
  for (int axis = batch.rank(); axis-- > 0; index /= batch[axis]) {
    source += index % batch[axis] * strides[axis];
  }
  return source;
}

Array matmul(Workspace& workspace, const Args& args) {
  const auto& options = args.options<MatmulOptions>();
  const Array a = args[0];
  const Array b = args[1];
  const MatmulGeometry sizes(a.shape, b.shape, options);
  const Dims strides_a = broadcast_strides(sizes.batch_a, sizes.batch.rank());
  const Dims strides_b = broadcast_strides(sizes.batch_b, sizes.batch.rank());
  const auto operands_of = [&](std::int64_t i) -> std::array<MatrixRef, 2> {
    return {{{data<float>(a) + source_batch(i, sizes.batch, strides_a) * sizes.m * sizes.k,
              a.shape[-1], sizes.transpose_a},
             {data<float>(b) + source_batch(i, sizes.batch, strides_b) * sizes.k * sizes.n,
              b.shape[-1], sizes.transpose_b}}};
  };
  workspace.paths.took("matmul.gemm");
  return Epilogue(args, options).finish(workspace, sizes.n, [&](const Epilogue::OnRows& on_rows) {
    Array product = workspace.allocate(args.result);
    multiply(workspace, operands_of, data<float>(product), sizes.batch.elements(), sizes.m, sizes.k,
             sizes.n, on_rows);
    return product;
  });
}

}  // namespace

void multiply(Workspace& workspace,
              const std::function<std::array<MatrixRef, 2>(std::int64_t)>& operands_of,
              float* product, std::int64_t batch, std::int64_t m, std::int64_t k, std::int64_t n,
              const Epilogue::OnRows& on_rows) {
  // Each thread packs all of the operand that is not split, so that should be the smaller one.
  if (batch == 1 && m < n && k > 0) {
    const auto operands = operands_of(0);
    workspace.in_parallel(n, k * ceil_div(m, terms_per_read), [&](Share columns) {
      gemm(operands[0], operands[1].from(0, columns.first), {product + columns.first, n}, m, k,
           columns.size());
    });
    return workspace.in_parallel(
        m, n, [&](Share rows) { on_rows(product + rows.first * n, rows.size()); });
  }
  // A band is no smaller than b, or packing b for each would cost more than the cache saves.
  const std::int64_t band = std::max(ceil_div(workspace.options.band_elements, n), 2 * k);
  if (m > band) workspace.paths.took("bands");
  workspace.in_parallel(batch * m, n * ceil_div(k + 1, terms_per_read), [&](Share rows) {
    for (std::int64_t row = rows.first, count = 0; row < rows.end; row += count) {
      count = std::min({band, m - row % m, rows.end - row});
      if (k == 0) {
        std::fill_n(product + row * n, count * n, 0.0F);
      } else {
        const auto [a, b] = operands_of(row / m);
        gemm(a.from(row % m, 0), b, {product + row * n, n}, count, k, n);
      }
      on_rows(product + row * n, count);
    }
  });
}

void add_matmul_kernels(Kernels& kernels) { kernels["matmul"] = matmul; }

}  // namespace lockstep::cpu
