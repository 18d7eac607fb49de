#pragma once

// A typed function for each op. Each runs on its operands' engine, and throws OpError for a call
// that breaks a rule. Broadcasting and negative axes are NumPy's. docs/ops.md has the details.

#include <any>

#include <lockstep/options.h>
#include <lockstep/tensor.h>

namespace lockstep {

/// Runs the op of this name on the engine of its first operand. `options` holds its options struct.
Tensor run_op(std::string_view op, const std::vector<Tensor>& operands,
              const std::any& options = NoOptions{});

/// The optional operands of a matmul or a convolution. Both broadcast to the result.
struct Fused {
  /// Added before the activation.
  Tensor bias;
  /// For `Activation::prelu`.
  Tensor slope;
};

// Functions of each element.

/// Absolute value.
inline Tensor abs(const Tensor& x) { return run_op("abs", {x}); }
/// -x
inline Tensor neg(const Tensor& x) { return run_op("neg", {x}); }
/// -1, 0 or 1; NaN for NaN
inline Tensor sign(const Tensor& x) { return run_op("sign", {x}); }
/// x * x
inline Tensor square(const Tensor& x) { return run_op("square", {x}); }
/// Rounds up.
inline Tensor ceil(const Tensor& x) { return run_op("ceil", {x}); }
/// Rounds down.
inline Tensor floor(const Tensor& x) { return run_op("floor", {x}); }
/// Rounds to the nearest whole number, halves to even.
inline Tensor round(const Tensor& x) { return run_op("round", {x}); }
/// Square root.
inline Tensor sqrt(const Tensor& x) { return run_op("sqrt", {x}); }
/// 1 / sqrt(x)
inline Tensor rsqrt(const Tensor& x) { return run_op("rsqrt", {x}); }
/// 1 / x
inline Tensor reciprocal(const Tensor& x) { return run_op("reciprocal", {x}); }
/// e to the power x
inline Tensor exp(const Tensor& x) { return run_op("exp", {x}); }
/// exp(x) - 1, accurate near 0
inline Tensor expm1(const Tensor& x) { return run_op("expm1", {x}); }
/// Natural logarithm.
inline Tensor log(const Tensor& x) { return run_op("log", {x}); }
/// log(1 + x), accurate near 0
inline Tensor log1p(const Tensor& x) { return run_op("log1p", {x}); }
/// Sine.
inline Tensor sin(const Tensor& x) { return run_op("sin", {x}); }
/// Cosine.
inline Tensor cos(const Tensor& x) { return run_op("cos", {x}); }
/// Tangent.
inline Tensor tan(const Tensor& x) { return run_op("tan", {x}); }
/// Inverse sine.
inline Tensor asin(const Tensor& x) { return run_op("asin", {x}); }
/// Inverse cosine.
inline Tensor acos(const Tensor& x) { return run_op("acos", {x}); }
/// Inverse tangent.
inline Tensor atan(const Tensor& x) { return run_op("atan", {x}); }
/// Hyperbolic sine.
inline Tensor sinh(const Tensor& x) { return run_op("sinh", {x}); }
/// Hyperbolic cosine.
inline Tensor cosh(const Tensor& x) { return run_op("cosh", {x}); }
/// Hyperbolic tangent.
inline Tensor tanh(const Tensor& x) { return run_op("tanh", {x}); }
/// Inverse hyperbolic sine.
inline Tensor asinh(const Tensor& x) { return run_op("asinh", {x}); }
/// Inverse hyperbolic cosine.
inline Tensor acosh(const Tensor& x) { return run_op("acosh", {x}); }
/// Inverse hyperbolic tangent.
inline Tensor atanh(const Tensor& x) { return run_op("atanh", {x}); }
/// The error function.
inline Tensor erf(const Tensor& x) { return run_op("erf", {x}); }

// Activations. NaN goes through each.

/// 1 / (1 + exp(-x))
inline Tensor sigmoid(const Tensor& x) { return run_op("sigmoid", {x}); }
/// log(1 + exp(x))
inline Tensor softplus(const Tensor& x) { return run_op("softplus", {x}); }
/// max(x, 0)
inline Tensor relu(const Tensor& x) { return run_op("relu", {x}); }
/// min(max(x, 0), 6)
inline Tensor relu6(const Tensor& x) { return run_op("relu6", {x}); }
/// x * (1 + erf(x / sqrt(2))) / 2
inline Tensor gelu(const Tensor& x) { return run_op("gelu", {x}); }
/// x * relu6(x + 3) / 6
inline Tensor hard_swish(const Tensor& x) { return run_op("hard_swish", {x}); }
/// alpha * expm1(x) below 0, else x
inline Tensor elu(const Tensor& x, const EluOptions& options = {}) {
  return run_op("elu", {x}, options);
}
/// alpha * x below 0, else x
inline Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options = {}) {
  return run_op("leaky_relu", {x}, options);
}
/// slope * x below 0, else x
inline Tensor prelu(const Tensor& x, const Tensor& slope) { return run_op("prelu", {x, slope}); }
/// minimum(maximum(x, min), max)
inline Tensor clip(const Tensor& x, const ClipOptions& options) {
  return run_op("clip", {x}, options);
}

// Arithmetic. Operands share a dtype, and `int32` wraps.

/// a + b
inline Tensor add(const Tensor& a, const Tensor& b) { return run_op("add", {a, b}); }
/// a - b
inline Tensor sub(const Tensor& a, const Tensor& b) { return run_op("sub", {a, b}); }
/// a * b
inline Tensor mul(const Tensor& a, const Tensor& b) { return run_op("mul", {a, b}); }
/// a / b
inline Tensor div(const Tensor& a, const Tensor& b) { return run_op("div", {a, b}); }
/// The smaller of a and b; NaN if either is.
inline Tensor minimum(const Tensor& a, const Tensor& b) { return run_op("minimum", {a, b}); }
/// The larger of a and b; NaN if either is.
inline Tensor maximum(const Tensor& a, const Tensor& b) { return run_op("maximum", {a, b}); }
/// (a - b) squared
inline Tensor squared_difference(const Tensor& a, const Tensor& b) {
  return run_op("squared_difference", {a, b});
}
/// floor(a / b); an int32 divisor of 0 gives 0
inline Tensor floor_div(const Tensor& a, const Tensor& b) { return run_op("floor_div", {a, b}); }
/// a - b * floor_div(a, b), with the sign of b; an int32 divisor of 0 gives 0
inline Tensor mod(const Tensor& a, const Tensor& b) { return run_op("mod", {a, b}); }
/// a to the power b, with C's special cases
inline Tensor pow(const Tensor& a, const Tensor& b) { return run_op("pow", {a, b}); }
/// The angle of the point (b, a).
inline Tensor atan2(const Tensor& a, const Tensor& b) { return run_op("atan2", {a, b}); }

// Tests, logic and casts.

/// Whether x is NaN.
inline Tensor is_nan(const Tensor& x) { return run_op("is_nan", {x}); }
/// Whether x is an infinity.
inline Tensor is_inf(const Tensor& x) { return run_op("is_inf", {x}); }
/// Whether x is neither NaN nor an infinity.
inline Tensor is_finite(const Tensor& x) { return run_op("is_finite", {x}); }
/// a == b
inline Tensor equal(const Tensor& a, const Tensor& b) { return run_op("equal", {a, b}); }
/// a != b
inline Tensor not_equal(const Tensor& a, const Tensor& b) { return run_op("not_equal", {a, b}); }
/// a < b
inline Tensor less(const Tensor& a, const Tensor& b) { return run_op("less", {a, b}); }
/// a <= b
inline Tensor less_equal(const Tensor& a, const Tensor& b) { return run_op("less_equal", {a, b}); }
/// a > b
inline Tensor greater(const Tensor& a, const Tensor& b) { return run_op("greater", {a, b}); }
/// a >= b
inline Tensor greater_equal(const Tensor& a, const Tensor& b) {
  return run_op("greater_equal", {a, b});
}
/// not x
inline Tensor logical_not(const Tensor& x) { return run_op("logical_not", {x}); }
/// a and b
inline Tensor logical_and(const Tensor& a, const Tensor& b) {
  return run_op("logical_and", {a, b});
}
/// a or b
inline Tensor logical_or(const Tensor& a, const Tensor& b) { return run_op("logical_or", {a, b}); }
/// a or b, but not both
inline Tensor logical_xor(const Tensor& a, const Tensor& b) {
  return run_op("logical_xor", {a, b});
}
/// a where cond holds, else b
inline Tensor where(const Tensor& cond, const Tensor& a, const Tensor& b) {
  return run_op("where", {cond, a, b});
}
/// To `int32`, truncates and saturates, and NaN gives 0; to `bool`, x != 0.
inline Tensor cast(const Tensor& x, DType dtype) { return run_op("cast", {x}, CastOptions{dtype}); }

// Reductions.

/// Sum over axes.
inline Tensor sum(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("sum", {x}, options);
}
/// Product over axes.
inline Tensor prod(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("prod", {x}, options);
}
/// The smallest over axes; NaN if any is.
inline Tensor min(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("min", {x}, options);
}
/// The largest over axes; NaN if any is.
inline Tensor max(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("max", {x}, options);
}
/// Mean over axes; NaN if they are empty.
inline Tensor mean(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("mean", {x}, options);
}
/// log(sum(exp(x))) over axes, without overflow
inline Tensor logsumexp(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("logsumexp", {x}, options);
}
/// Whether any is true over axes.
inline Tensor any(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("any", {x}, options);
}
/// Whether all are true over axes.
inline Tensor all(const Tensor& x, const ReduceOptions& options = {}) {
  return run_op("all", {x}, options);
}
/// The position of the first smallest value, or of the first NaN.
inline Tensor argmin(const Tensor& x, const ArgOptions& options = {}) {
  return run_op("argmin", {x}, options);
}
/// The position of the first largest value, or of the first NaN.
inline Tensor argmax(const Tensor& x, const ArgOptions& options = {}) {
  return run_op("argmax", {x}, options);
}
/// Running sums along an axis.
inline Tensor cumsum(const Tensor& x, const CumsumOptions& options = {}) {
  return run_op("cumsum", {x}, options);
}

// Normalisation. `scale` and `offset` may be left out, and may not enlarge the result.

/// exp(x) / sum(exp(x)) along an axis
inline Tensor softmax(const Tensor& x, const SoftmaxOptions& options = {}) {
  return run_op("softmax", {x}, options);
}
/// x - logsumexp(x) along an axis
inline Tensor log_softmax(const Tensor& x, const SoftmaxOptions& options = {}) {
  return run_op("log_softmax", {x}, options);
}
/// (x - mean) / sqrt(variance + epsilon) * scale + offset
inline Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance,
                         const Tensor& scale = {}, const Tensor& offset = {},
                         const BatchNormOptions& options = {}) {
  return run_op("batch_norm", {x, mean, variance, scale, offset}, options);
}
/// `batch_norm` with the mean and the biased variance of the last axes
inline Tensor layer_norm(const Tensor& x, const Tensor& scale = {}, const Tensor& offset = {},
                         const LayerNormOptions& options = {}) {
  return run_op("layer_norm", {x, scale, offset}, options);
}

// Products. An image has rank 4, or rank 3 for a batch of one.

/// NumPy's matmul, with batch broadcasting and rank-1 operands.
inline Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options = {},
                     const Fused& fused = {}) {
  return run_op("matmul", {a, b, fused.bias, fused.slope}, options);
}
/// `w` is [KH, KW, C / groups, O].
inline Tensor conv2d(const Tensor& x, const Tensor& w, const Conv2dOptions& options = {},
                     const Fused& fused = {}) {
  return run_op("conv2d", {x, w, fused.bias, fused.slope}, options);
}
/// `w` is [KH, KW, C, M], and channel c feeds the M output channels from c * M on.
inline Tensor depthwise_conv2d(const Tensor& x, const Tensor& w,
                               const DepthwiseOptions& options = {}, const Fused& fused = {}) {
  return run_op("depthwise_conv2d", {x, w, fused.bias, fused.slope}, options);
}
/// The gradient of `conv2d` for its image.
inline Tensor conv2d_transpose(const Tensor& dy, const Tensor& w,
                               const Conv2dTransposeOptions& options) {
  return run_op("conv2d_transpose", {dy, w}, options);
}
/// The gradient of `conv2d` for its filter.
inline Tensor conv2d_backprop_filter(const Tensor& x, const Tensor& dy,
                                     const BackpropFilterOptions& options) {
  return run_op("conv2d_backprop_filter", {x, dy}, options);
}

// Quantised weights. They are packed into the words of an `int32` tensor, the first in the lowest
// bits.

/// (code - zero) * scale, for each row of unsigned codes. `scales` and `zeros` are [rows, blocks].
/// Without zeros, each is half of 2^bits. Compiling fuses it into a matmul that takes it
/// transposed.
inline Tensor dequantise(const Tensor& words, const Tensor& scales, const Tensor& zeros = {},
                         const DequantiseOptions& options = {}) {
  return run_op("dequantise", {words, scales, zeros}, options);
}
/// (a - zero) x w, exactly. Of `a` [..., K] and of the scalar `zero`, the low bytes count, without
/// a sign. `words` [K / 4, N] has the signed bytes of w, four rows in each.
/// With `scales` [N] or [1], the result is those sums as floats, times the scales.
inline Tensor integer_matmul(const Tensor& a, const Tensor& words, const Tensor& zero = {},
                             const Tensor& scales = {}, const IntegerMatmulOptions& options = {}) {
  return run_op("integer_matmul", {a, words, zero, scales}, options);
}
/// The same as a convolution, with `words` [KH, KW, C / 4, O]. The border adds nothing.
inline Tensor integer_conv2d(const Tensor& x, const Tensor& words, const Tensor& zero = {},
                             const Tensor& scales = {}, const IntegerConvOptions& options = {}) {
  return run_op("integer_conv2d", {x, words, zero, scales}, options);
}

// Pooling and resizing. Taps in the border are left out.

/// The largest in each window; -Inf if no tap is inside.
inline Tensor max_pool(const Tensor& x, const PoolOptions& options) {
  return run_op("max_pool", {x}, options);
}
/// The smallest in each window; +Inf if no tap is inside.
inline Tensor min_pool(const Tensor& x, const PoolOptions& options) {
  return run_op("min_pool", {x}, options);
}
/// The mean of each window; 0 if no tap is inside.
inline Tensor avg_pool(const Tensor& x, const AvgPoolOptions& options) {
  return run_op("avg_pool", {x}, options);
}
/// row * KW + column of the first maximum in each window; -1 if no tap is inside
inline Tensor max_pool_positions(const Tensor& x, const PoolOptions& options) {
  return run_op("max_pool_positions", {x}, options);
}
/// The gradient of `max_pool`, which goes to the first maximum.
inline Tensor max_pool_backprop(const Tensor& dy, const Tensor& x, const PoolOptions& options) {
  return run_op("max_pool_backprop", {dy, x}, options);
}
/// The gradient of `avg_pool`.
inline Tensor avg_pool_backprop(const Tensor& dy, const AvgPoolBackpropOptions& options) {
  return run_op("avg_pool_backprop", {dy}, options);
}
/// Resizes [N, H, W, C], mixing four pixels.
inline Tensor resize_bilinear(const Tensor& x, const ResizeOptions& options) {
  return run_op("resize_bilinear", {x}, options);
}
/// Resizes [N, H, W, C], copying pixels.
inline Tensor resize_nearest(const Tensor& x, const ResizeOptions& options) {
  return run_op("resize_nearest", {x}, options);
}

// Moving elements, of any dtype.

/// One size may be -1, for whatever is left.
inline Tensor reshape(const Tensor& x, const Dims& shape) {
  return run_op("reshape", {x}, ShapeOptions{shape});
}
/// Permutes the axes.
inline Tensor transpose(const Tensor& x, const TransposeOptions& options = {}) {
  return run_op("transpose", {x}, options);
}
/// A Python slice of each axis.
inline Tensor slice(const Tensor& x, const SliceOptions& options) {
  return run_op("slice", {x}, options);
}
/// Joins tensors that differ only along one axis.
inline Tensor concat(const std::vector<Tensor>& parts, const AxisOptions& options = {}) {
  return run_op("concat", parts, options);
}
/// Adds cells before and after each axis.
inline Tensor pad(const Tensor& x, const PadOptions& options) {
  return run_op("pad", {x}, options);
}
/// Repeats each axis.
inline Tensor tile(const Tensor& x, const Dims& reps) {
  return run_op("tile", {x}, TileOptions{reps});
}
/// Repeats the axes of size 1, and adds axes in front.
inline Tensor broadcast_to(const Tensor& x, const Dims& shape) {
  return run_op("broadcast_to", {x}, ShapeOptions{shape});
}
/// Reverses axes.
inline Tensor reverse(const Tensor& x, const ReverseOptions& options = {}) {
  return run_op("reverse", {x}, options);
}

// Indexing. Negative indices count from the end. One out of range gathers 0, and scatters nothing.

/// NumPy's take.
inline Tensor gather(const Tensor& x, const Tensor& indices, const AxisOptions& options = {}) {
  return run_op("gather", {x, indices}, options);
}
/// For each index, the element at its own coordinates, but at that index along the axis.
inline Tensor gather_elements(const Tensor& x, const Tensor& indices,
                              const AxisOptions& options = {}) {
  return run_op("gather_elements", {x, indices}, options);
}
/// For each tuple along the last axis of `indices`, the slice that starts with those coordinates.
inline Tensor gather_nd(const Tensor& x, const Tensor& indices,
                        const GatherNdOptions& options = {}) {
  return run_op("gather_nd", {x, indices}, options);
}
/// `x`, with each update where `gather_elements` would read it.
inline Tensor scatter_elements(const Tensor& x, const Tensor& indices, const Tensor& updates,
                               const ScatterOptions& options = {}) {
  return run_op("scatter_elements", {x, indices, updates}, options);
}
/// `x`, with each update where `gather_nd` would read it.
inline Tensor scatter_nd(const Tensor& x, const Tensor& indices, const Tensor& updates,
                         const ScatterNdOptions& options = {}) {
  return run_op("scatter_nd", {x, indices, updates}, options);
}
/// The k largest along an axis, in falling order. NaN is the largest.
inline Tensor top_k(const Tensor& x, const TopKOptions& options) {
  return run_op("top_k", {x}, options);
}
/// Where those lie. Of equal values, the one at the lower position comes first.
inline Tensor top_k_positions(const Tensor& x, const TopKOptions& options) {
  return run_op("top_k_positions", {x}, options);
}

}  // namespace lockstep
