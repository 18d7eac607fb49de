#include "common/ops/matmul.h"

#include "common/ops/families.h"
#include "common/ops/fused.h"

namespace lockstep {
namespace {

Shape batch_of(const Shape& matrix) { return std::span(matrix.begin(), matrix.end() - 2); }

TensorSpec infer_matmul(const OperandSpecs& operands, const MatmulOptions& options) {
  const Shape result = MatmulGeometry(operands[0]->shape, operands[1]->shape, options).result();
  check_fused(operands, options.activation, result);
  return {result};
}

}  // namespace

MatmulGeometry::MatmulGeometry(const Shape& a, const Shape& b, const MatmulOptions& options)
    : transpose_a(options.transpose_a && a.rank() > 1),
      transpose_b(options.transpose_b || b.rank() == 1),
      vector_a(a.rank() == 1),
      vector_b(b.rank() == 1) {
  require(a.rank() > 0 && b.rank() > 0, "an operand has rank 0");
  const Shape left = a.padded_to(2);
  const Shape right = b.padded_to(2);
  m = left[transpose_a ? -1 : -2];
  k = left[transpose_a ? -2 : -1];
  n = right[transpose_b ? -2 : -1];
  const std::int64_t right_k = right[transpose_b ? -1 : -2];
  require(k == right_k, "the inner sizes {} and {} differ", k, right_k);
  batch_a = batch_of(left);
  batch_b = batch_of(right);
  batch = within("batch axes", [&] { return broadcast(batch_a, batch_b); });
}

Shape MatmulGeometry::product() const {
  Dims sizes = batch.dims();
  sizes.insert(sizes.end(), {m, n});
  return sizes;
}

Shape MatmulGeometry::result() const {
  Dims sizes = batch.dims();
  if (!vector_a) sizes.push_back(m);
  if (!vector_b) sizes.push_back(n);
  return sizes;
}

Shape MatmulGeometry::lined_up(const Shape& operand) const {
  if (!vector_a && !vector_b) return operand;
  Dims sizes = operand.padded_to(result().rank()).dims();
  if (vector_b) sizes.push_back(1);
  if (vector_a) sizes.insert(sizes.end() - 1, 1);
  return sizes;
}

void add_matmul_ops(OpTable& table) {
  table.add<MatmulOptions>("matmul", "NumPy's matrix product, with a fused bias and activation",
                           {{"a"}, {"b"}, optional_operand("bias"), optional_operand("slope")},
                           floats(), infer_matmul);
}

}  // namespace lockstep
