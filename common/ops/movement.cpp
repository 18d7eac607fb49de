#include <algorithm>

#include "common/ops/axes.h"
#include "common/ops/families.h"
#include "common/text.h"

namespace lockstep {
namespace {

TensorSpec infer_reshape(const OperandSpecs& operands, const ShapeOptions& options) {
  const std::int64_t elements = operands[0]->shape.elements();
  Dims sizes = options.shape;
  require(std::ranges::count(sizes, -1) <= 1, "only one size may be -1");
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    const std::int64_t others = Shape(sizes).elements();
    require(others > 0, "a -1 beside a 0 could stand for any size");
    *open = elements / others;
  }
  const Shape shape = sizes;
  if (shape.elements() != elements) {
    throw InvalidArgument(
        fmt::format("{} elements do not fill the shape {}", elements, to_string(options.shape)));
  }
  return {shape, operands[0]->dtype};
}

TensorSpec infer_transpose(const OperandSpecs& operands, const TransposeOptions& options) {
  const auto& [shape, dtype] = *operands[0];
  return {permuted(shape, resolve_permutation(options.perm, shape.rank())), dtype};
}

}  // namespace

void add_movement_ops(OpTable& table) {
  table.add(define_op<ShapeOptions>("reshape", "The same elements in another shape", {{"x"}},
                                    any_dtype(), infer_reshape));
  table.add(define_op<TransposeOptions>("transpose", "Permutes the axes", {{"x"}}, any_dtype(),
                                        infer_transpose));
}

}  // namespace lockstep
