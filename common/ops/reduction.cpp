#include "common/base/text.h"
#include "common/ops/axes.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec infer_reduction(const OperandSpecs& operands, const ReduceOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  return {reduced(shape, resolve_axes(options.axes, shape.rank()), options.keep_dims), dtype};
}

TensorSpec infer_extreme(const OperandSpecs& operands, const ReduceOptions& options) {
  const Shape& shape = operands[0]->shape;
  require(reduced_count(shape, resolve_axes(options.axes, shape.rank())) > 0,
          "a reduced axis is empty, and so has no extreme");
  return infer_reduction(operands, options);
}

TensorSpec infer_position(const OperandSpecs& operands, const ArgOptions& options) {
  return {infer_extreme(operands, {Dims{options.axis}, options.keep_dims}).shape, DType::int32};
}

TensorSpec infer_cumsum(const OperandSpecs& operands, const CumsumOptions& options) {
  resolve_axis(options.axis, operands[0]->shape.rank());
  return *operands[0];
}

}  // namespace

void add_reduction_ops(OpTable& table) {
  const auto reduction = [&](const char* name, const char* summary,
                             const std::vector<DType>& dtypes,
                             decltype(&infer_reduction) infer = infer_reduction) {
    table.add<ReduceOptions>(name, summary, {{"x"}}, dtypes, infer);
  };
  reduction("sum", "Sum over axes", numbers());
  reduction("prod", "Product over axes", numbers());
  reduction("min", "The smallest over axes; NaN if any is", numbers(), infer_extreme);
  reduction("max", "The largest over axes; NaN if any is", numbers(), infer_extreme);
  reduction("mean", "Mean over axes; NaN if they are empty", floats());
  reduction("logsumexp", "log(sum(exp(x))) over axes, without overflow", floats());
  reduction("any", "Whether any is true over axes", bools());
  reduction("all", "Whether all are true over axes", bools());

  table.add<ArgOptions>("argmin", "The position of the first smallest value, or of the first NaN",
                        {{"x"}}, numbers(), infer_position);
  table.add<ArgOptions>("argmax", "The position of the first largest value, or of the first NaN",
                        {{"x"}}, numbers(), infer_position);
  table.add<CumsumOptions>("cumsum", "Running sums along an axis", {{"x"}}, numbers(),
                           infer_cumsum);
}

}  // namespace lockstep
