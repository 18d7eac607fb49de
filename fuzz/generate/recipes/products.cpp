#include "common/ops/convolution.h"
#include "common/ops/matmul.h"
#include "fuzz/generate/recipes/windows.h"

namespace lockstep::fuzz {
namespace {

/// Adds the bias and the slope to `operands`, and the activation to `options`.
void draw_fused(Draw& draw, OperandSpecs& operands, auto& options, const Shape& result,
                Layout layout = Layout::nhwc) {
  const auto operand = [&]() -> TensorSpec {
    const bool channels_first = layout == Layout::nchw;
    Shape shape = draw.within(result);
    if (result.rank() > 0 && (draw.chance(0.4) || (channels_first && shape.rank() == 1))) {
      shape = {draw.chance(0.1) ? 1 : result[channels_first ? -3 : -1]};
    }
    return {shape};
  };
  if (draw.chance(0.45)) options.activation = static_cast<Activation>(draw.between(1, 6));
  const bool takes_alpha =
      options.activation == Activation::elu || options.activation == Activation::leaky_relu;
  if (takes_alpha && draw.coin()) options.alpha = draw.pick({0.0, 0.1, -1.5, 3.0});
  if (draw.chance(0.45)) operands.emplace_back(operand());
  if (options.activation == Activation::prelu) {
    operands.resize(3);
    operands.emplace_back(operand());
  }
}

Shape matrix(const Shape& batch, std::int64_t rows, std::int64_t columns, bool transposed) {
  Dims sizes = batch.dims();
  sizes.insert(sizes.end(), {transposed ? columns : rows, transposed ? rows : columns});
  return sizes;
}

Shape batch_of(const Shape& shape) {
  return std::span(shape.begin(), std::max(shape.rank() - 2, 0));
}

Proposal matmul(Draw& draw) {
  MatmulOptions options{draw.chance(0.35), draw.chance(0.35)};
  const auto existing = draw.existing(1, Shape::max_rank);
  // A long inner size, mostly with a vector on one side, is where engines switch paths.
  const bool deep = !existing && draw.chance(0.35);
  const auto outer_size = [&] {
    if (deep) return draw.coin() ? 1 : draw.positive(3);
    return draw.chance(0.03) ? draw.edge() : draw.size();
  };

  Shape a;
  if (existing) {
    a = existing->shape;
  } else {
    Dims batch(draw.weighted({55, 25, 12, 5, 3}));
    for (std::int64_t& size : batch)
      size = deep ? draw.positive(2) : std::min<std::int64_t>(draw.size(), 3);
    const std::int64_t k = deep ? draw.edge() : draw.size();
    a = draw.chance(0.12) ? Shape{k} : matrix(batch, outer_size(), k, options.transpose_a);
  }
  const std::int64_t k = a[a.rank() > 1 && options.transpose_a ? -2 : -1];
  const Shape batch = draw.partner(batch_of(a), 4);
  const Shape b =
      draw.chance(0.12) ? Shape{k} : matrix(batch, k, outer_size(), options.transpose_b);

  OperandSpecs operands{TensorSpec{a}, TensorSpec{b}};
  draw_fused(draw, operands, options, MatmulGeometry(a, b, options).result());
  return {operands, options, k};
}

Proposal conv2d(Draw& draw) {
  Image image = draw_image(draw);
  Conv2dOptions options{.layout = image.layout};
  Pair taps{1, 1};
  // A pointwise convolution is a matmul, and so gets its share of deep ones with a vector.
  const bool pointwise = image.height * image.width > 0 && draw.chance(0.35);
  const bool deep = pointwise && !draw.existing(3, 4) && draw.chance(0.35);
  if (deep) {
    image.height = draw.positive(3);
    image.width = draw.positive(3);
    image.channels = draw.edge();
  }
  if (pointwise) {
    options.padding.automatic = draw.coin();
  } else {
    taps = draw_window(draw, image, options);
  }
  if (draw.chance(0.25)) {
    const std::int64_t groups = draw.coin() ? image.channels : draw.between(2, 3);
    if (groups > 0 && image.channels % groups == 0) options.groups = groups;
  }
  const std::int64_t outputs = options.groups * (options.groups > 1    ? draw.positive(3)
                                                 : deep && draw.coin() ? 1
                                                                       : draw.size());
  const Shape filter{taps[0], taps[1], image.channels / options.groups, outputs};

  const ConvGeometry conv(image.shape(), filter, options);
  OperandSpecs operands{TensorSpec{image.shape()}, TensorSpec{filter}};
  draw_fused(draw, operands, options, conv.result().shape(), options.layout);
  return {operands, options, conv.depth()};
}

Proposal depthwise_conv2d(Draw& draw) {
  const Image image = draw_image(draw);
  DepthwiseOptions options;
  const Pair taps = draw_window(draw, image, options);
  const Shape filter{taps[0], taps[1], image.channels,
                     draw.coin() ? 1 : std::min<std::int64_t>(draw.size(), 3)};
  OperandSpecs operands{TensorSpec{image.shape()}, TensorSpec{filter}};
  draw_fused(draw, operands, options, ConvGeometry(image.shape(), filter, options).result().shape(),
             options.layout);
  return {operands, options, taps[0] * taps[1]};
}

Proposal conv2d_transpose(Draw& draw) {
  const Image image = draw_image(draw);
  Conv2dTransposeOptions options{image.shape().dims()};
  const Pair taps = draw_window(draw, image, options);
  const Shape filter{taps[0], taps[1], image.channels,
                     draw.chance(0.05) ? draw.edge() : draw.size()};
  return {{TensorSpec{ConvGeometry(filter, options).result().shape()}, TensorSpec{filter}},
          options,
          taps[0] * taps[1] * filter[3]};
}

Proposal conv2d_backprop_filter(Draw& draw) {
  const Image image = draw_image(draw);
  BackpropFilterOptions options;
  const Pair taps = draw_window(draw, image, options);
  options.filter_shape = {taps[0], taps[1], image.channels, draw.size()};
  const ConvGeometry conv(image.shape(), options);
  return {{TensorSpec{image.shape()}, TensorSpec{conv.result().shape()}},
          options,
          conv.window.output_pixels()};
}

}  // namespace

void add_product_recipes(Recipes& recipes) {
  recipes["matmul"] = matmul;
  recipes["conv2d"] = conv2d;
  recipes["depthwise_conv2d"] = depthwise_conv2d;
  recipes["conv2d_transpose"] = conv2d_transpose;
  recipes["conv2d_backprop_filter"] = conv2d_backprop_filter;
}

}  // namespace lockstep::fuzz
