// Products, windows and norms.

#include "common/onnx/export/writer.h"
#include "common/ops/fused.h"
#include "common/ops/quantised.h"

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

/// The first `count` fields of the words along their last axis, without a sign.
std::string fields_of(Writer& w, const std::string& words, const Shape& shape, std::int64_t bits,
                      std::int64_t count) {
  Dims units;
  for (std::int64_t shift = 0; shift < word_bits; shift += bits) units.push_back(1 << shift);
  const std::string unit = w.cast(w.list(units), ElementType::int32);
  const std::string each = w.reshaped(words, {shape.elements(), 1});
  // Div truncates, so what lies below the field goes first.
  const std::string shifted =
      w.node("Div", {w.node("Sub", {each, w.node("Mod", {each, unit})}), unit});
  const std::string all = w.reshaped(w.node("Mod", {shifted, w.scalar(1 << bits)}),
                                     shape.with(-1, shape[-1] * std::ssize(units)));
  return w.node("Slice", {all, w.list({0}), w.list({count}), w.list({-1})});
}

std::string dequantised(Writer& w) {
  const auto& options = w.options<DequantiseOptions>();
  Dims blocks(w.result().shape[1]);
  for (std::int64_t k = 0; k < std::ssize(blocks); ++k) blocks[k] = k / options.block;
  const auto by_block = [&](int operand) {
    return w.node("Gather", {w[operand], w.list(blocks)}, {{"axis", integer(1)}});
  };
  const std::string codes = fields_of(w, w[0], w.spec().shape, options.bits, std::ssize(blocks));
  const std::string zeros =
      w[2].empty() ? w.scalar(1 << (options.bits - 1), ElementType::float32) : by_block(2);
  return w.node("Mul", {w.node("Sub", {w.cast(codes, ElementType::float32), zeros}), by_block(1)});
}

/// Both sides are unsigned, since some engines saturate a product of mixed signs.
template <class Options>
std::string multiplied_bytes(Writer& w) {
  constexpr bool is_conv = std::same_as<Options, IntegerConvOptions>;
  const auto& options = w.options<Options>();
  const ConvGeometry conv = integer_geometry(w.spec(0).shape, w.spec(1).shape, options);
  const auto low_bytes = [&](const std::string& x) {
    return w.cast(w.node("Mod", {x, w.scalar(256)}), ElementType::uint8);
  };
  const Dims order = is_conv ? Dims{3, 0, 1, 2} : Dims{1, 0};
  const std::string fields = fields_of(w, w.permuted(w[1], order), permuted(w.spec(1).shape, order),
                                       8, conv.group_inputs());
  const std::string weights = w.permuted(low_bytes(w.node("Add", {fields, w.scalar(128)})),
                                         is_conv ? Dims{0, 3, 1, 2} : order);
  const auto product = [&](const std::string& x) {
    std::string sums =
        w.node(is_conv ? "ConvInteger" : "MatMulInteger",
               {low_bytes(x), weights, w[zero_operand].empty() ? "" : low_bytes(w[zero_operand]),
                w.scalar(128, ElementType::uint8)},
               is_conv ? attributes_of(conv.window) : Attributes());
    if (w[scales_operand].empty()) return sums;
    const std::string scales =
        is_conv ? w.reshaped(w[scales_operand], {-1, 1, 1}) : w[scales_operand];
    return w.node("Mul", {w.node("Mul", {w.cast(sums, ElementType::float32), scales}),
                          w.scalar(options.factor, ElementType::float32)});
  };
  return is_conv ? on_image(w, conv.window.image.layout, product) : product(w[0]);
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
  table["dequantise"] = dequantised;
  table["integer_matmul"] = multiplied_bytes<IntegerMatmulOptions>;
  table["integer_conv2d"] = multiplied_bytes<IntegerConvOptions>;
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
