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

Array multiply(Workspace& workspace, const Array& a, const Array& b, const MatmulGeometry& sizes) {
  const std::int64_t m = sizes.m;
  const std::int64_t k = sizes.k;
  const std::int64_t n = sizes.n;
  if (k == 0) return workspace.zeros({sizes.result()});

  workspace.paths.took(Path::matmul_gemm);
  Array product = workspace.allocate({sizes.result()});
  const Dims strides_a = broadcast_strides(sizes.batch_a, sizes.batch.rank());
  const Dims strides_b = broadcast_strides(sizes.batch_b, sizes.batch.rank());
  for (std::int64_t i = 0; i < sizes.batch.elements(); ++i) {
    float* left = data<float>(a) + source_batch(i, sizes.batch, strides_a) * m * k;
    float* right = data<float>(b) + source_batch(i, sizes.batch, strides_b) * k * n;
    gemm({left, a.shape[-1], sizes.transpose_a}, {right, b.shape[-1], sizes.transpose_b},
         {data<float>(product) + i * m * n, n}, m, k, n);
  }
  return product;
}

Array matmul(Workspace& workspace, const Args& args) {
  const auto& options = args.options<MatmulOptions>();
  Array product = multiply(workspace, args[0], args[1], {args[0].shape, args[1].shape, options});
  Epilogue(args, options).apply(workspace, product);
  return product;
}

}  // namespace

void add_matmul_kernels(Kernels& kernels) { kernels["matmul"] = matmul; }

}  // namespace lockstep::cpu
