#include <lockstep/engine.h>
#include <lockstep/ops.h>

#include "common/text.h"

namespace lockstep {
namespace {

Tensor call(std::string_view op, const std::vector<Tensor>& operands,
            const std::any& options = NoOptions{}) {
  require(!operands.empty() && operands.front().has_value(),
          "{}: the first operand holds no tensor", op);
  return operands.front().engine().run(builtin_ops().at(op), operands, options);
}

}  // namespace

Tensor abs(const Tensor& x) { return call("abs", {x}); }
Tensor neg(const Tensor& x) { return call("neg", {x}); }
Tensor sign(const Tensor& x) { return call("sign", {x}); }
Tensor square(const Tensor& x) { return call("square", {x}); }
Tensor ceil(const Tensor& x) { return call("ceil", {x}); }
Tensor floor(const Tensor& x) { return call("floor", {x}); }
Tensor round(const Tensor& x) { return call("round", {x}); }
Tensor sqrt(const Tensor& x) { return call("sqrt", {x}); }
Tensor rsqrt(const Tensor& x) { return call("rsqrt", {x}); }
Tensor reciprocal(const Tensor& x) { return call("reciprocal", {x}); }
Tensor exp(const Tensor& x) { return call("exp", {x}); }
Tensor expm1(const Tensor& x) { return call("expm1", {x}); }
Tensor log(const Tensor& x) { return call("log", {x}); }
Tensor log1p(const Tensor& x) { return call("log1p", {x}); }
Tensor sin(const Tensor& x) { return call("sin", {x}); }
Tensor cos(const Tensor& x) { return call("cos", {x}); }
Tensor tan(const Tensor& x) { return call("tan", {x}); }
Tensor asin(const Tensor& x) { return call("asin", {x}); }
Tensor acos(const Tensor& x) { return call("acos", {x}); }
Tensor atan(const Tensor& x) { return call("atan", {x}); }
Tensor sinh(const Tensor& x) { return call("sinh", {x}); }
Tensor cosh(const Tensor& x) { return call("cosh", {x}); }
Tensor tanh(const Tensor& x) { return call("tanh", {x}); }
Tensor asinh(const Tensor& x) { return call("asinh", {x}); }
Tensor acosh(const Tensor& x) { return call("acosh", {x}); }
Tensor atanh(const Tensor& x) { return call("atanh", {x}); }
Tensor erf(const Tensor& x) { return call("erf", {x}); }

Tensor sigmoid(const Tensor& x) { return call("sigmoid", {x}); }
Tensor softplus(const Tensor& x) { return call("softplus", {x}); }
Tensor relu(const Tensor& x) { return call("relu", {x}); }
Tensor relu6(const Tensor& x) { return call("relu6", {x}); }
Tensor gelu(const Tensor& x) { return call("gelu", {x}); }
Tensor hard_swish(const Tensor& x) { return call("hard_swish", {x}); }
Tensor elu(const Tensor& x, const EluOptions& options) { return call("elu", {x}, options); }
Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options) {
  return call("leaky_relu", {x}, options);
}
Tensor prelu(const Tensor& x, const Tensor& slope) { return call("prelu", {x, slope}); }
Tensor clip(const Tensor& x, const ClipOptions& options) { return call("clip", {x}, options); }

Tensor add(const Tensor& a, const Tensor& b) { return call("add", {a, b}); }
Tensor sub(const Tensor& a, const Tensor& b) { return call("sub", {a, b}); }
Tensor mul(const Tensor& a, const Tensor& b) { return call("mul", {a, b}); }
Tensor div(const Tensor& a, const Tensor& b) { return call("div", {a, b}); }
Tensor minimum(const Tensor& a, const Tensor& b) { return call("minimum", {a, b}); }
Tensor maximum(const Tensor& a, const Tensor& b) { return call("maximum", {a, b}); }
Tensor squared_difference(const Tensor& a, const Tensor& b) {
  return call("squared_difference", {a, b});
}
Tensor floor_div(const Tensor& a, const Tensor& b) { return call("floor_div", {a, b}); }
Tensor mod(const Tensor& a, const Tensor& b) { return call("mod", {a, b}); }
Tensor pow(const Tensor& a, const Tensor& b) { return call("pow", {a, b}); }
Tensor atan2(const Tensor& a, const Tensor& b) { return call("atan2", {a, b}); }

Tensor is_nan(const Tensor& x) { return call("is_nan", {x}); }
Tensor is_inf(const Tensor& x) { return call("is_inf", {x}); }
Tensor is_finite(const Tensor& x) { return call("is_finite", {x}); }
Tensor equal(const Tensor& a, const Tensor& b) { return call("equal", {a, b}); }
Tensor not_equal(const Tensor& a, const Tensor& b) { return call("not_equal", {a, b}); }
Tensor less(const Tensor& a, const Tensor& b) { return call("less", {a, b}); }
Tensor less_equal(const Tensor& a, const Tensor& b) { return call("less_equal", {a, b}); }
Tensor greater(const Tensor& a, const Tensor& b) { return call("greater", {a, b}); }
Tensor greater_equal(const Tensor& a, const Tensor& b) { return call("greater_equal", {a, b}); }
Tensor logical_not(const Tensor& x) { return call("logical_not", {x}); }
Tensor logical_and(const Tensor& a, const Tensor& b) { return call("logical_and", {a, b}); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return call("logical_or", {a, b}); }
Tensor logical_xor(const Tensor& a, const Tensor& b) { return call("logical_xor", {a, b}); }
Tensor where(const Tensor& cond, const Tensor& a, const Tensor& b) {
  return call("where", {cond, a, b});
}
Tensor cast(const Tensor& x, DType dtype) { return call("cast", {x}, CastOptions{dtype}); }

Tensor sum(const Tensor& x, const ReduceOptions& options) { return call("sum", {x}, options); }
Tensor prod(const Tensor& x, const ReduceOptions& options) { return call("prod", {x}, options); }
Tensor min(const Tensor& x, const ReduceOptions& options) { return call("min", {x}, options); }
Tensor max(const Tensor& x, const ReduceOptions& options) { return call("max", {x}, options); }
Tensor mean(const Tensor& x, const ReduceOptions& options) { return call("mean", {x}, options); }
Tensor logsumexp(const Tensor& x, const ReduceOptions& options) {
  return call("logsumexp", {x}, options);
}
Tensor any(const Tensor& x, const ReduceOptions& options) { return call("any", {x}, options); }
Tensor all(const Tensor& x, const ReduceOptions& options) { return call("all", {x}, options); }
Tensor argmin(const Tensor& x, const ArgOptions& options) { return call("argmin", {x}, options); }
Tensor argmax(const Tensor& x, const ArgOptions& options) { return call("argmax", {x}, options); }
Tensor cumsum(const Tensor& x, const CumsumOptions& options) {
  return call("cumsum", {x}, options);
}

Tensor softmax(const Tensor& x, const SoftmaxOptions& options) {
  return call("softmax", {x}, options);
}
Tensor log_softmax(const Tensor& x, const SoftmaxOptions& options) {
  return call("log_softmax", {x}, options);
}
Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& scale,
                  const Tensor& offset, const BatchNormOptions& options) {
  return call("batch_norm", {x, mean, variance, scale, offset}, options);
}
Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& offset,
                  const LayerNormOptions& options) {
  return call("layer_norm", {x, scale, offset}, options);
}

Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options, const Fused& fused) {
  return call("matmul", {a, b, fused.bias, fused.slope}, options);
}
Tensor conv2d(const Tensor& x, const Tensor& w, const Conv2dOptions& options, const Fused& fused) {
  return call("conv2d", {x, w, fused.bias, fused.slope}, options);
}
Tensor depthwise_conv2d(const Tensor& x, const Tensor& w, const DepthwiseOptions& options,
                        const Fused& fused) {
  return call("depthwise_conv2d", {x, w, fused.bias, fused.slope}, options);
}
Tensor conv2d_transpose(const Tensor& dy, const Tensor& w, const Conv2dTransposeOptions& options) {
  return call("conv2d_transpose", {dy, w}, options);
}
Tensor conv2d_backprop_filter(const Tensor& x, const Tensor& dy,
                              const BackpropFilterOptions& options) {
  return call("conv2d_backprop_filter", {x, dy}, options);
}

Tensor max_pool(const Tensor& x, const PoolOptions& options) {
  return call("max_pool", {x}, options);
}
Tensor min_pool(const Tensor& x, const PoolOptions& options) {
  return call("min_pool", {x}, options);
}
Tensor avg_pool(const Tensor& x, const AvgPoolOptions& options) {
  return call("avg_pool", {x}, options);
}
Tensor max_pool_positions(const Tensor& x, const PoolOptions& options) {
  return call("max_pool_positions", {x}, options);
}
Tensor max_pool_backprop(const Tensor& dy, const Tensor& x, const PoolOptions& options) {
  return call("max_pool_backprop", {dy, x}, options);
}
Tensor avg_pool_backprop(const Tensor& dy, const AvgPoolBackpropOptions& options) {
  return call("avg_pool_backprop", {dy}, options);
}
Tensor resize_bilinear(const Tensor& x, const ResizeOptions& options) {
  return call("resize_bilinear", {x}, options);
}
Tensor resize_nearest(const Tensor& x, const ResizeOptions& options) {
  return call("resize_nearest", {x}, options);
}

Tensor reshape(const Tensor& x, const Dims& shape) {
  return call("reshape", {x}, ShapeOptions{shape});
}
Tensor transpose(const Tensor& x, const TransposeOptions& options) {
  return call("transpose", {x}, options);
}
Tensor slice(const Tensor& x, const SliceOptions& options) { return call("slice", {x}, options); }
Tensor concat(const std::vector<Tensor>& parts, const AxisOptions& options) {
  return call("concat", parts, options);
}
Tensor pad(const Tensor& x, const PadOptions& options) { return call("pad", {x}, options); }
Tensor tile(const Tensor& x, const Dims& reps) { return call("tile", {x}, TileOptions{reps}); }
Tensor broadcast_to(const Tensor& x, const Dims& shape) {
  return call("broadcast_to", {x}, ShapeOptions{shape});
}
Tensor reverse(const Tensor& x, const ReverseOptions& options) {
  return call("reverse", {x}, options);
}
Tensor gather(const Tensor& x, const Tensor& indices, const AxisOptions& options) {
  return call("gather", {x, indices}, options);
}

}  // namespace lockstep
