#include "common/ops/axes.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec infer_reduction(const OperandSpecs& operands, const ReduceOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  return {reduced(shape, resolve_axes(options.axes, shape.rank()), options.keep_dims), dtype};
}

}  // namespace

void add_reduction_ops(OpTable& table) {
  table.add(define_op<ReduceOptions>("sum", "Sum over axes", {{"x"}}, numbers(), infer_reduction));
}

}  // namespace lockstep
