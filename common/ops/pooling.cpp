#include "common/base/text.h"
#include "common/ops/families.h"
#include "common/ops/window.h"

namespace lockstep {
namespace {

Image pooled(const Shape& x, const auto& options) {
  const Window window(x, options.window, options);
  require(window.taps() <= INT32_MAX, "the window has more than {} taps", INT32_MAX);
  return window.output();
}

constexpr auto infer_pool = [](const OperandSpecs& operands, const auto& options) {
  return TensorSpec{pooled(operands[0]->shape, options).shape()};
};

TensorSpec infer_positions(const OperandSpecs& operands, const PoolOptions& options) {
  return {infer_pool(operands, options).shape, DType::int32};
}

TensorSpec infer_max_backprop(const OperandSpecs& operands, const PoolOptions& options) {
  require_gradient_of(operands[0]->shape, pooled(operands[1]->shape, options));
  return *operands[1];
}

TensorSpec infer_avg_backprop(const OperandSpecs& operands, const AvgPoolBackpropOptions& options) {
  require_gradient_of(operands[0]->shape, pooled(options.input_shape, options));
  return {options.input_shape};
}

}  // namespace

void add_pooling_ops(OpTable& table) {
  table.add<PoolOptions>("max_pool", "The largest in each window; -Inf if no tap is inside",
                         {{"x"}}, floats(), infer_pool);
  table.add<PoolOptions>("min_pool", "The smallest in each window; +Inf if no tap is inside",
                         {{"x"}}, floats(), infer_pool);
  table.add<AvgPoolOptions>("avg_pool", "The mean of each window; 0 if no tap is inside", {{"x"}},
                            floats(), infer_pool);
  table.add<PoolOptions>(
      "max_pool_positions",
      "row*KW+column of the first maximum in each window; -1 if no tap is inside", {{"x"}},
      floats(), infer_positions);
  table.add<PoolOptions>("max_pool_backprop",
                         "The gradient of max_pool, which goes to the first maximum",
                         {{"dy"}, {"x"}}, floats(), infer_max_backprop);
  table.add<AvgPoolBackpropOptions>("avg_pool_backprop",
                                    "The gradient of avg_pool for an image of input_shape",
                                    {{"dy"}}, floats(), infer_avg_backprop);
}

}  // namespace lockstep
