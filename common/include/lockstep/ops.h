#pragma once

// A typed function for each op. Each runs on its operands' engine, and throws OpError for a call
// that breaks a rule. Broadcasting and negative axes are NumPy's. docs/ops.md has the details.

#include <lockstep/options.h>
#include <lockstep/tensor.h>

namespace lockstep {

/// The optional operands of a matmul or a convolution. Both broadcast to the result.
struct Fused {
  /// Added before the activation.
  Tensor bias;
  /// For `Activation::prelu`.
  Tensor slope;
};

// Functions of each element.

/// Absolute value.
Tensor abs(const Tensor& x);
/// -x
Tensor neg(const Tensor& x);
/// -1, 0 or 1; NaN for NaN
Tensor sign(const Tensor& x);
/// x * x
Tensor square(const Tensor& x);
/// Rounds up.
Tensor ceil(const Tensor& x);
/// Rounds down.
Tensor floor(const Tensor& x);
/// Rounds to the nearest whole number, halves to even.
Tensor round(const Tensor& x);
/// Square root.
Tensor sqrt(const Tensor& x);
/// 1 / sqrt(x)
Tensor rsqrt(const Tensor& x);
/// 1 / x
Tensor reciprocal(const Tensor& x);
/// e to the power x
Tensor exp(const Tensor& x);
/// exp(x) - 1, accurate near 0
Tensor expm1(const Tensor& x);
/// Natural logarithm.
Tensor log(const Tensor& x);
/// log(1 + x), accurate near 0
Tensor log1p(const Tensor& x);
/// Sine.
Tensor sin(const Tensor& x);
/// Cosine.
Tensor cos(const Tensor& x);
/// Tangent.
Tensor tan(const Tensor& x);
/// Inverse sine.
Tensor asin(const Tensor& x);
/// Inverse cosine.
Tensor acos(const Tensor& x);
/// Inverse tangent.
Tensor atan(const Tensor& x);
/// Hyperbolic sine.
Tensor sinh(const Tensor& x);
/// Hyperbolic cosine.
Tensor cosh(const Tensor& x);
/// Hyperbolic tangent.
Tensor tanh(const Tensor& x);
/// Inverse hyperbolic sine.
Tensor asinh(const Tensor& x);
/// Inverse hyperbolic cosine.
Tensor acosh(const Tensor& x);
/// Inverse hyperbolic tangent.
Tensor atanh(const Tensor& x);
/// The error function.
Tensor erf(const Tensor& x);

// Activations. NaN goes through each.

/// 1 / (1 + exp(-x))
Tensor sigmoid(const Tensor& x);
/// log(1 + exp(x))
Tensor softplus(const Tensor& x);
/// max(x, 0)
Tensor relu(const Tensor& x);
/// min(max(x, 0), 6)
Tensor relu6(const Tensor& x);
/// x * (1 + erf(x / sqrt(2))) / 2
Tensor gelu(const Tensor& x);
/// x * relu6(x + 3) / 6
Tensor hard_swish(const Tensor& x);
/// alpha * expm1(x) below 0, else x
Tensor elu(const Tensor& x, const EluOptions& options = {});
/// alpha * x below 0, else x
Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options = {});
/// slope * x below 0, else x
Tensor prelu(const Tensor& x, const Tensor& slope);
/// minimum(maximum(x, min), max)
Tensor clip(const Tensor& x, const ClipOptions& options);

// Arithmetic. Operands share a dtype, and `int32` wraps.

/// a + b
Tensor add(const Tensor& a, const Tensor& b);
/// a - b
Tensor sub(const Tensor& a, const Tensor& b);
/// a * b
Tensor mul(const Tensor& a, const Tensor& b);
/// a / b
Tensor div(const Tensor& a, const Tensor& b);
/// The smaller of a and b; NaN if either is.
Tensor minimum(const Tensor& a, const Tensor& b);
/// The larger of a and b; NaN if either is.
Tensor maximum(const Tensor& a, const Tensor& b);
/// (a - b) squared
Tensor squared_difference(const Tensor& a, const Tensor& b);
/// floor(a / b); an int32 divisor of 0 gives 0
Tensor floor_div(const Tensor& a, const Tensor& b);
/// a - b * floor_div(a, b), with the sign of b; an int32 divisor of 0 gives 0
Tensor mod(const Tensor& a, const Tensor& b);
/// a to the power b, with C's special cases
Tensor pow(const Tensor& a, const Tensor& b);
/// The angle of the point (b, a).
Tensor atan2(const Tensor& a, const Tensor& b);

// Tests, logic and casts.

/// Whether x is NaN.
Tensor is_nan(const Tensor& x);
/// Whether x is an infinity.
Tensor is_inf(const Tensor& x);
/// Whether x is neither NaN nor an infinity.
Tensor is_finite(const Tensor& x);
/// a == b
Tensor equal(const Tensor& a, const Tensor& b);
/// a != b
Tensor not_equal(const Tensor& a, const Tensor& b);
/// a < b
Tensor less(const Tensor& a, const Tensor& b);
/// a <= b
Tensor less_equal(const Tensor& a, const Tensor& b);
/// a > b
Tensor greater(const Tensor& a, const Tensor& b);
/// a >= b
Tensor greater_equal(const Tensor& a, const Tensor& b);
/// not x
Tensor logical_not(const Tensor& x);
/// a and b
Tensor logical_and(const Tensor& a, const Tensor& b);
/// a or b
Tensor logical_or(const Tensor& a, const Tensor& b);
/// a or b, but not both
Tensor logical_xor(const Tensor& a, const Tensor& b);
/// a where cond holds, else b
Tensor where(const Tensor& cond, const Tensor& a, const Tensor& b);
/// To `int32`, truncates and saturates, and NaN gives 0; to `bool`, x != 0.
Tensor cast(const Tensor& x, DType dtype);

// Reductions.

/// Sum over axes.
Tensor sum(const Tensor& x, const ReduceOptions& options = {});
/// Product over axes.
Tensor prod(const Tensor& x, const ReduceOptions& options = {});
/// The smallest over axes; NaN if any is.
Tensor min(const Tensor& x, const ReduceOptions& options = {});
/// The largest over axes; NaN if any is.
Tensor max(const Tensor& x, const ReduceOptions& options = {});
/// Mean over axes; NaN if they are empty.
Tensor mean(const Tensor& x, const ReduceOptions& options = {});
/// log(sum(exp(x))) over axes, without overflow
Tensor logsumexp(const Tensor& x, const ReduceOptions& options = {});
/// Whether any is true over axes.
Tensor any(const Tensor& x, const ReduceOptions& options = {});
/// Whether all are true over axes.
Tensor all(const Tensor& x, const ReduceOptions& options = {});
/// The position of the first smallest value, or of the first NaN.
Tensor argmin(const Tensor& x, const ArgOptions& options = {});
/// The position of the first largest value, or of the first NaN.
Tensor argmax(const Tensor& x, const ArgOptions& options = {});
/// Running sums along an axis.
Tensor cumsum(const Tensor& x, const CumsumOptions& options = {});

// Normalisation. `scale` and `offset` may be left out, and may not enlarge the result.

/// exp(x) / sum(exp(x)) along an axis
Tensor softmax(const Tensor& x, const SoftmaxOptions& options = {});
/// x - logsumexp(x) along an axis
Tensor log_softmax(const Tensor& x, const SoftmaxOptions& options = {});
/// (x - mean) / sqrt(variance + epsilon) * scale + offset
Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance,
                  const Tensor& scale = {}, const Tensor& offset = {},
                  const BatchNormOptions& options = {});
/// `batch_norm` with the mean and the biased variance of the last axes
Tensor layer_norm(const Tensor& x, const Tensor& scale = {}, const Tensor& offset = {},
                  const LayerNormOptions& options = {});

// Products. An image has rank 4, or rank 3 for a batch of one.

/// NumPy's matmul, with batch broadcasting and rank-1 operands.
Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options = {},
              const Fused& fused = {});
/// `w` is [KH, KW, C / groups, O].
Tensor conv2d(const Tensor& x, const Tensor& w, const Conv2dOptions& options = {},
              const Fused& fused = {});
/// `w` is [KH, KW, C, M], and channel c feeds the M output channels from c * M on.
Tensor depthwise_conv2d(const Tensor& x, const Tensor& w, const DepthwiseOptions& options = {},
                        const Fused& fused = {});
/// The gradient of `conv2d` for its image.
Tensor conv2d_transpose(const Tensor& dy, const Tensor& w, const Conv2dTransposeOptions& options);
/// The gradient of `conv2d` for its filter.
Tensor conv2d_backprop_filter(const Tensor& x, const Tensor& dy,
                              const BackpropFilterOptions& options);

// Pooling and resizing. Taps in the border are left out.

/// The largest in each window; -Inf if no tap is inside.
Tensor max_pool(const Tensor& x, const PoolOptions& options);
/// The smallest in each window; +Inf if no tap is inside.
Tensor min_pool(const Tensor& x, const PoolOptions& options);
/// The mean of each window; 0 if no tap is inside.
Tensor avg_pool(const Tensor& x, const AvgPoolOptions& options);
/// row * KW + column of the first maximum in each window; -1 if no tap is inside
Tensor max_pool_positions(const Tensor& x, const PoolOptions& options);
/// The gradient of `max_pool`, which goes to the first maximum.
Tensor max_pool_backprop(const Tensor& dy, const Tensor& x, const PoolOptions& options);
/// The gradient of `avg_pool`.
Tensor avg_pool_backprop(const Tensor& dy, const AvgPoolBackpropOptions& options);
/// Resizes [N, H, W, C], mixing four pixels.
Tensor resize_bilinear(const Tensor& x, const ResizeOptions& options);
/// Resizes [N, H, W, C], copying pixels.
Tensor resize_nearest(const Tensor& x, const ResizeOptions& options);

// Moving elements, of any dtype.

/// One size may be -1, for whatever is left.
Tensor reshape(const Tensor& x, const Dims& shape);
/// Permutes the axes.
Tensor transpose(const Tensor& x, const TransposeOptions& options = {});
/// A Python slice of each axis.
Tensor slice(const Tensor& x, const SliceOptions& options);
/// Joins tensors that differ only along one axis.
Tensor concat(const std::vector<Tensor>& parts, const AxisOptions& options = {});
/// Adds cells before and after each axis.
Tensor pad(const Tensor& x, const PadOptions& options);
/// Repeats each axis.
Tensor tile(const Tensor& x, const Dims& reps);
/// Repeats the axes of size 1, and adds axes in front.
Tensor broadcast_to(const Tensor& x, const Dims& shape);
/// Reverses axes.
Tensor reverse(const Tensor& x, const ReverseOptions& options = {});
/// NumPy's take. Negative indices count from the end, and one out of range gives 0.
Tensor gather(const Tensor& x, const Tensor& indices, const AxisOptions& options = {});

}  // namespace lockstep
