#include "fuzz/precision/elements.h"

#include <cmath>

#include <lockstep/allowed.h>
#include <lockstep/operators.h>

#include "common/ops/axes.h"
#include "common/ops/convolution.h"
#include "common/ops/fused.h"
#include "common/ops/matmul.h"
#include "common/tensor/rounding.h"

namespace lockstep::fuzz {
namespace {

Rounder rounder_for(const Rounding& rounding) {
  return {rounding.format, rounding.has_its_range ? rounding.format : FloatFormat::float32};
}

/// Adds `factor * terms[i]` to each sum, and rounds that.
LOCKSTEP_WIDEST_LANES void add_rounded(std::span<float> sums, float factor, const float* terms,
                                       const Rounding& rounding) {
  const Rounder rounded = rounder_for(rounding);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = rounded(sums[i] + factor * terms[i]);
}

/// One step. Each of its sums is made a product of matrices.
struct NarrowStep {
  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(step.options);
  }
  Tensor operator[](std::size_t position) const {
    return position < operands.size() ? operands[position] : Tensor();
  }

  /// [batch, m, k] x [batch, k, n]
  Tensor product(const Tensor& a, const Tensor& b) const {
    const std::int64_t m = a.shape()[1];
    const std::int64_t k = a.shape()[2];
    const std::int64_t n = b.shape()[2];
    // The inner loop is along n.
    if (m > n) return flipped(product(flipped(b), flipped(a)));
    const std::vector<float> left = a.to_vector();
    const std::vector<float> right = b.to_vector();
    HostTensor sums({{a.shape()[0], m, n}});
    for (std::int64_t row = 0; row < a.shape()[0] * m; ++row) {
      for (std::int64_t term = 0; term < k; ++term) {
        add_rounded(sums.values<float>().subspan(row * n, n), left[row * k + term],
                    &right[(row / m * k + term) * n], rounding);
      }
    }
    return tensor(a, sums);
  }
  static Tensor flipped(const Tensor& x) { return transpose(x, {.perm = {0, 2, 1}}); }

  /// It leaves a 1 in the place of each axis.
  Tensor total(const Tensor& x, AxisSet axes) const {
    Dims order;
    for (const bool is_summed : {true, false}) {
      for (int axis = 0; axis < x.shape().rank(); ++axis) {
        if (axes[axis] == is_summed) order.push_back(axis);
      }
    }
    const std::int64_t count = reduced_count(x.shape(), axes);
    const Tensor lines = reshape(transpose(x, {.perm = order}), {1, count, -1});
    return reshape(product(ones(x, {1, 1, count}), lines), reduced(x.shape(), axes, true));
  }
  Tensor average(const Tensor& x, AxisSet axes) const {
    return rounded(total(x, axes) / static_cast<double>(reduced_count(x.shape(), axes)), rounding);
  }

  Tensor convolved(const Tensor& x, const Tensor& filter, const ConvGeometry& conv) const {
    const auto& [image, rows, columns] = conv.window;
    const bool is_planar = image.layout == Layout::nchw;
    const Tensor whole = reshape(x, x.shape().padded_to(4));
    const auto border = [](const Slide& slide) {
      const std::int64_t end = slide.source(slide.outputs - 1, slide.taps - 1) + 1;
      return Pair{slide.before, std::max<std::int64_t>(end - slide.size, 0)};
    };
    const Tensor planes =
        pad(transpose(whole, {.perm = is_planar ? Dims{1, 0, 2, 3} : Dims{3, 0, 1, 2}}),
            {{{0, 0}, {0, 0}, border(rows), border(columns)}});
    std::vector<Tensor> taps;
    for (std::int64_t tap = 0; tap < conv.window.taps(); ++tap) {
      const std::int64_t top = tap / columns.taps * rows.dilation;
      const std::int64_t left = tap % columns.taps * columns.dilation;
      const Tensor seen =
          slice(planes, {{0, 0, top, left},
                         {image.channels, image.batch, top + (rows.outputs - 1) * rows.stride + 1,
                          left + (columns.outputs - 1) * columns.stride + 1},
                         {1, 1, rows.stride, columns.stride}});
      taps.push_back(reshape(seen, {conv.groups, conv.group_inputs(), -1}));
    }
    const Tensor weights =
        transpose(reshape(filter, {conv.depth(), conv.groups, -1}), {.perm = {1, 2, 0}});
    const Tensor sums = reshape(product(weights, concat(taps, {1})),
                                {conv.outputs, image.batch, rows.outputs, columns.outputs});
    return reshape(transpose(sums, {.perm = is_planar ? Dims{1, 0, 2, 3} : Dims{1, 2, 3, 0}}),
                   result);
  }

  /// With the bias and the activation.
  Tensor finished(Tensor sums, const auto& options, Layout layout = Layout::nhwc) const {
    const auto lined_up = [&](const Tensor& x) {
      return layout == Layout::nchw && x.shape().rank() == 1 ? reshape(x, {-1, 1, 1}) : x;
    };
    if (const Tensor bias = (*this)[bias_operand]; bias.has_value())
      sums = rounded(sums + lined_up(bias), rounding);
    switch (options.activation) {
      case Activation::linear: return sums;
      case Activation::elu: return elu(sums, {fused_alpha(options)});
      case Activation::leaky_relu: return leaky_relu(sums, {fused_alpha(options)});
      case Activation::prelu: return prelu(sums, lined_up(operands[slope_operand]));
      default: return run_op(name_of(options.activation), {sums});
    }
  }

  const Graph::Step& step;
  const std::vector<Tensor>& operands;
  const Shape& result;
  const Rounding& rounding;
};

Tensor narrow_matmul(const NarrowStep& s) {
  const auto& options = s.options<MatmulOptions>();
  const MatmulGeometry sizes(s[0].shape(), s[1].shape(), options);
  const auto matrices = [&](const Tensor& x, std::int64_t rows, std::int64_t columns, bool flips) {
    if (flips) std::swap(rows, columns);
    Dims all = sizes.batch.dims();
    all.insert(all.end(), {rows, columns});
    const Tensor stack = reshape(broadcast_to(x, all), {-1, rows, columns});
    return flips ? NarrowStep::flipped(stack) : stack;
  };
  const Tensor sums = s.product(matrices(s[0], sizes.m, sizes.k, sizes.transpose_a),
                                matrices(s[1], sizes.k, sizes.n, sizes.transpose_b));
  return s.finished(reshape(sums, s.result), options);
}

template <class Options>
Tensor narrow_convolution(const NarrowStep& s) {
  const auto& options = s.options<Options>();
  return s.finished(s.convolved(s[0], s[1], {s[0].shape(), s[1].shape(), options}), options,
                    options.layout);
}

Tensor narrow_avg_pool(const NarrowStep& s) {
  const auto& pool = s.options<AvgPoolOptions>();
  const DepthwiseOptions window{pool.strides, pool.dilations, pool.padding, pool.layout};
  const Tensor filter =
      ones(s[0], {pool.window[0], pool.window[1], Image(s[0].shape(), pool.layout).channels, 1});
  const Tensor whole = ones(s[0], s[0].shape());
  const Tensor taps_inside = depthwise_conv2d(whole, filter, window);
  const Tensor sums = s.convolved(s[0], filter, {s[0].shape(), filter.shape(), window});
  return sums / maximum(taps_inside, ones(whole, {})) * avg_pool(whole, pool);
}

template <auto Reduce>
Tensor narrow_reduction(const NarrowStep& s) {
  const AxisSet axes = resolve_axes(s.options<ReduceOptions>().axes, s[0].shape().rank());
  return reshape((s.*Reduce)(s[0], axes), s.result);
}

template <bool IsLogarithmic>
Tensor narrow_softmax(const NarrowStep& s) {
  const std::int64_t axis = s.options<SoftmaxOptions>().axis;
  const Tensor shifted = s[0] - max(s[0], {.axes = {axis}, .keep_dims = true});
  const Tensor total = s.total(exp(shifted), one_axis(axis, s.result.rank()));
  return IsLogarithmic ? shifted - log(total) : exp(shifted) / total;
}

Tensor narrow_layer_norm(const NarrowStep& s) {
  const auto& options = s.options<LayerNormOptions>();
  const AxisSet axes = axes_from(options.axis, s.result.rank());
  const Tensor mean = s.average(s[0], axes);
  return batch_norm(s[0], mean, s.average(square(s[0] - mean), axes), s[1], s[2],
                    {options.epsilon});
}

}  // namespace

void round_all(std::span<float> values, const Rounding& rounding) {
  round_to(rounder_for(rounding), values);
}

std::optional<ValueRange> finite_range(const HostTensor& tensor) {
  ValueRange seen{infinity, -infinity};
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    for (const T element : tensor.values<T>()) {
      const auto value = static_cast<double>(element);
      if (std::isfinite(value)) seen = {std::min(seen.low, value), std::max(seen.high, value)};
    }
  });
  return seen.low <= seen.high ? std::optional(seen) : std::nullopt;
}

RangeStats::RangeStats(const HostTensor& tensor, FloatFormat format) : smallest(infinity) {
  if (tensor.dtype() != DType::float32) return;
  range = finite_range(tensor);
  const std::span<const float> values = tensor.values<float>();
  std::vector<float> held(values.begin(), values.end());
  round_all(held, {format});
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    if (!std::isfinite(value) || value == 0) continue;
    smallest = std::min(smallest, std::abs(value));
    overflows += std::isinf(held[i]) ? 1 : 0;
    zeroed += held[i] == 0 ? 1 : 0;
  }
}

std::optional<Tensor> with_narrow_sums(const Graph::Step& step, const std::vector<Tensor>& operands,
                                       const Shape& result, const Rounding& rounding) {
  static const std::map<std::string_view, Tensor (*)(const NarrowStep&)> models{
      {"matmul", narrow_matmul},
      {"conv2d", narrow_convolution<Conv2dOptions>},
      {"depthwise_conv2d", narrow_convolution<DepthwiseOptions>},
      {"avg_pool", narrow_avg_pool},
      {"sum", narrow_reduction<&NarrowStep::total>},
      {"mean", narrow_reduction<&NarrowStep::average>},
      {"softmax", narrow_softmax<false>},
      {"log_softmax", narrow_softmax<true>},
      {"layer_norm", narrow_layer_norm}};
  const auto model = models.find(step.op);
  if (model == models.end() || operands[0].dtype() != DType::float32 ||
      operands[0].shape().elements() == 0 || result.elements() == 0)
    return std::nullopt;
  return model->second({step, operands, result, rounding});
}

Tensor rounded(const Tensor& x, const Rounding& rounding) {
  HostTensor values = x.read();
  round_all(values.values<float>(), rounding);
  return tensor(x, values);
}

}  // namespace lockstep::fuzz
