#include "common/ops/indexing.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/ops/axes.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec infer_gather(const OperandSpecs& operands, const AxisOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  const Shape& indices = operands[1]->shape;
  Dims sizes = shape.dims();
  const auto place = sizes.erase(sizes.begin() + resolve_axis(options.axis, shape.rank()));
  sizes.insert(place, indices.begin(), indices.end());
  return {sizes, dtype};
}

TensorSpec infer_gather_elements(const OperandSpecs& operands, const AxisOptions& options) {
  const ElementAddressing checked(operands[0]->shape, operands[1]->shape, options.axis);
  return {operands[1]->shape, operands[0]->dtype};
}

TensorSpec infer_gather_nd(const OperandSpecs& operands, const GatherNdOptions& options) {
  return {TupleAddressing(operands[0]->shape, operands[1]->shape, options.batch_dims).gathered,
          operands[0]->dtype};
}

/// The updates are what the same indices would gather.
TensorSpec scattered(const OperandSpecs& operands, const TensorSpec& gathered,
                     ScatterReduction reduction) {
  require(operands[2] == gathered, "the updates must have the shape {}", to_string(gathered.shape));
  require(gathered.dtype != DType::boolean || reduction == ScatterReduction::none,
          "bool takes no reduction");
  return *operands[0];
}

TensorSpec infer_scatter_elements(const OperandSpecs& operands, const ScatterOptions& options) {
  return scattered(operands, infer_gather_elements(operands, {options.axis}), options.reduction);
}

TensorSpec infer_scatter_nd(const OperandSpecs& operands, const ScatterNdOptions& options) {
  return scattered(operands, infer_gather_nd(operands, {}), options.reduction);
}

TensorSpec infer_top_k(const OperandSpecs& operands, const TopKOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  const int axis = resolve_axis(options.axis, shape.rank());
  require(options.k >= 0 && options.k <= shape[axis],
          "k is {}; it must be from 0 to the {} of axis {}", options.k, shape[axis], axis);
  return {shape.with(axis, options.k), dtype};
}

TensorSpec infer_top_positions(const OperandSpecs& operands, const TopKOptions& options) {
  return {infer_top_k(operands, options).shape, DType::int32};
}

}  // namespace

ElementAddressing::ElementAddressing(const Shape& x, const Shape& indices, std::int64_t given_axis)
    : axis(resolve_axis(given_axis, x.rank())) {
  require(indices.rank() == x.rank(), "the indices must have the rank of x");
  for (int other = 0; other < x.rank(); ++other)
    require(other == axis || indices[other] <= x[other], "the indices are longer than x on axis {}",
            other);
}

TupleAddressing::TupleAddressing(const Shape& x, const Shape& indices, std::int64_t batch_dims) {
  require(x.rank() > 0 && indices.rank() > 0, "neither x nor the indices may be a scalar");
  const int most = std::min(x.rank(), indices.rank()) - 1;
  require(batch_dims >= 0 && batch_dims <= most, "batch_dims must be from 0 to {}", most);
  const int first = static_cast<int>(batch_dims);
  require(std::equal(x.begin(), x.begin() + first, indices.begin()),
          "x and the indices must agree on the first {} axes", first);
  require(indices[-1] >= 1 && indices[-1] <= x.rank() - first,
          "a tuple must have from 1 to {} indices, not {}", x.rank() - first, indices[-1]);
  const int end = first + static_cast<int>(indices[-1]);

  extents.assign(x.begin() + first, x.begin() + end);
  Dims sizes(indices.begin(), indices.end() - 1);
  tuples = sizes;
  tuples_per_batch = tuples.elements(first, tuples.rank());
  width = x.elements(end, x.rank());
  sizes.insert(sizes.end(), x.begin() + end, x.end());
  gathered = sizes;
}

void add_indexing_ops(OpTable& table) {
  const Parameter indices{.name = "indices", .dtype = DType::int32};
  table.add<AxisOptions>(
      "gather", "NumPy's take; a negative index counts from the end, and one out of range gives 0",
      {{"x"}, indices}, any_dtype(), infer_gather);
  table.add<AxisOptions>(
      "gather_elements",
      "For each index, the element at its coordinates, but at that index along an axis",
      {{"x"}, indices}, any_dtype(), infer_gather_elements);
  table.add<GatherNdOptions>(
      "gather_nd", "For each tuple along the last axis of indices, the slice at those coordinates",
      {{"x"}, indices}, any_dtype(), infer_gather_nd);
  table.add<ScatterOptions>("scatter_elements",
                            "x, with each update where gather_elements would read it",
                            {{"x"}, indices, {"updates"}}, any_dtype(), infer_scatter_elements);
  table.add<ScatterNdOptions>("scatter_nd", "x, with each update where gather_nd would read it",
                              {{"x"}, indices, {"updates"}}, any_dtype(), infer_scatter_nd);
  table.add<TopKOptions>("top_k", "The k largest along an axis, in order; NaN is the largest",
                         {{"x"}}, numbers(), infer_top_k);
  table.add<TopKOptions>("top_k_positions",
                         "Where those lie; of equal values, the lower position comes first",
                         {{"x"}}, numbers(), infer_top_positions);
}

}  // namespace lockstep
