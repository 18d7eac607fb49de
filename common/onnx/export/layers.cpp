// Products, windows and norms.

#include "common/onnx/export/writer.h"
#include "common/ops/convolution.h"
#include "common/ops/fused.h"

namespace lockstep::exporting {
namespace {

std::string activated(Writer& w, std::string y, const auto& options, Layout layout = Layout::nhwc) {
  const auto lined_up = [&](int operand) {
    const bool is_vector = layout == Layout::nchw && w.spec(operand).shape.rank() == 1;
    return is_vector ? w.reshaped(w[operand], {w.spec(operand).shape[0], 1, 1}) : w[operand];
  };
  if (!w[bias_operand].empty()) y = w.node("Add", {y, lined_up(bias_operand)});
  const Attributes alpha{{"alpha", number(fused_alpha(options))}};
  switch (options.activation) {
    case Activation::relu: return w.node("Relu", {y});
    case Activation::relu6: return w.node("Clip", {y, w.scalar(0), w.scalar(6)});
    case Activation::elu: return w.node("Elu", {y}, alpha);
    case Activation::leaky_relu: return w.node("LeakyRelu", {y}, alpha);
    case Activation::prelu: return w.node("PRelu", {y, lined_up(slope_operand)});
    case Activation::sigmoid: return w.node("Sigmoid", {y});
    default: return y;
  }
}

std::string multiplied(Writer& w) {
  const auto& options = w.options<MatmulOptions>();
  const auto operand = [&](int position, bool is_transposed) {
    const int rank = w.spec(position).shape.rank();
    if (!is_transposed || rank < 2) return w[position];
    Dims order(rank);
    for (int axis = 0; axis < rank; ++axis)
      order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return w.permuted(w[position], order);
  };
  return activated(
      w, w.node("MatMul", {operand(0, options.transpose_a), operand(1, options.transpose_b)}),
      options);
}

/// What `layer` makes of the first operand as [N, C, H, W], in the result's own layout and rank.
std::string on_image(Writer& w, Layout layout,
                     const std::function<std::string(const std::string&)>& layer) {
  const Shape& shape = w.spec().shape;
  std::string x = shape.rank() == 4 ? w[0] : w.reshaped(w[0], shape.padded_to(4));
  x = layout == Layout::nchw ? layer(x)
                             : w.permuted(layer(w.permuted(x, nhwc_to_nchw())), nchw_to_nhwc());
  return shape.rank() == 4 ? x : w.reshaped(x, w.result().shape);
}

/// From the last tap of the last window to the end of the image; negative where that tap is beyond.
std::int64_t cells_left(const Slide& slide) {
  return slide.size - 1 - slide.source(slide.outputs - 1, slide.taps - 1);
}

Attributes attributes_of(const Window& window) {
  const auto& [image, rows, columns] = window;
  const auto after = [](const Slide& slide) {
    return std::max<std::int64_t>(-cells_left(slide), 0);
  };
  return {{"kernel_shape", integers({rows.taps, columns.taps})},
          {"strides", integers({rows.stride, columns.stride})},
          {"dilations", integers({rows.dilation, columns.dilation})},
          {"pads", integers({rows.before, columns.before, after(rows), after(columns)})}};
}

std::string filter_of(Writer& w, const ConvGeometry& conv) {
  return w.permuted(w.spec(1).shape == conv.filter() ? w[1] : w.reshaped(w[1], conv.filter()),
                    {3, 2, 0, 1});
}

template <class Options>
std::string convolved(Writer& w) {
  const auto& options = w.options<Options>();
  const ConvGeometry conv(w.spec(0).shape, w.spec(1).shape, options);
  Attributes attributes = attributes_of(conv.window);
  attributes["group"] = integer(conv.groups);
  const std::string y = on_image(w, options.layout, [&](const std::string& x) {
    return w.node("Conv", {x, filter_of(w, conv)}, attributes);
  });
  return activated(w, y, options, options.layout);
}

std::string spread(Writer& w) {
  const auto& options = w.options<Conv2dTransposeOptions>();
  const ConvGeometry conv(w.spec(1).shape, options);
  const auto uncovered = [](const Slide& slide) {
    return std::max<std::int64_t>(cells_left(slide), 0);
  };
  Attributes attributes = attributes_of(conv.window);
  attributes["group"] = integer(conv.groups);
  attributes["output_padding"] =
      integers({uncovered(conv.window.rows), uncovered(conv.window.columns)});
  return on_image(w, options.layout, [&](const std::string& x) {
    return w.node("ConvTranspose", {x, filter_of(w, conv)}, attributes);
  });
}

template <class Options>
std::string pooled(Writer& w,
                   const std::function<std::string(const std::string&, Attributes)>& pool) {
  const auto& options = w.options<Options>();
  const Window window(w.spec().shape, options.window, options);
  return on_image(w, options.layout,
                  [&](const std::string& x) { return pool(x, attributes_of(window)); });
}

std::string scaled(Writer& w, std::string y, int scale) {
  if (!w[scale].empty()) y = w.node("Mul", {y, w[scale]});
  return w[scale + 1].empty() ? y : w.node("Add", {y, w[scale + 1]});
}

std::string batch_normalised(Writer& w) {
  const std::string variance =
      w.node("Add", {w[2], w.scalar(w.options<BatchNormOptions>().epsilon)});
  return scaled(w, w.node("Div", {w.node("Sub", {w[0], w[1]}), w.node("Sqrt", {variance})}), 3);
}

std::string layer_normalised(Writer& w) {
  const auto& [axis, epsilon] = w.options<LayerNormOptions>();
  const Shape& shape = w.spec().shape;
  const Dims last(shape.begin() + resolve_axis(axis, shape.rank()), shape.end());
  const std::string ones = w.node("Expand", {w.scalar(1), w.list(last)});
  return scaled(w,
                w.node("LayerNormalization", {w[0], ones},
                       {{"axis", integer(axis)}, {"epsilon", number(epsilon)}}),
                1);
}

}  // namespace

void add_layers(Translations& table) {
  table["matmul"] = multiplied;
  table["conv2d"] = convolved<Conv2dOptions>;
  table["depthwise_conv2d"] = convolved<DepthwiseOptions>;
  table["conv2d_transpose"] = spread;
  table["max_pool"] = [](Writer& w) {
    return pooled<PoolOptions>(w, [&](const std::string& x, Attributes window) {
      return w.node("MaxPool", {x}, std::move(window));
    });
  };
  table["min_pool"] = [](Writer& w) {
    return pooled<PoolOptions>(w, [&](const std::string& x, Attributes window) {
      return w.node("Neg", {w.node("MaxPool", {w.node("Neg", {x})}, std::move(window))});
    });
  };
  table["avg_pool"] = [](Writer& w) {
    return pooled<AvgPoolOptions>(w, [&](const std::string& x, Attributes window) {
      window["count_include_pad"] = integer(w.options<AvgPoolOptions>().count_padding);
      return w.node("AveragePool", {x}, std::move(window));
    });
  };
  table["softmax"] = [](Writer& w) {
    return w.node("Softmax", {w[0]}, {{"axis", integer(w.options<SoftmaxOptions>().axis)}});
  };
  table["log_softmax"] = [](Writer& w) {
    return w.node("LogSoftmax", {w[0]}, {{"axis", integer(w.options<SoftmaxOptions>().axis)}});
  };
  table["batch_norm"] = batch_normalised;
  table["layer_norm"] = layer_normalised;
}

}  // namespace lockstep::exporting
