#include "common/ops/convolution.h"

#include "fuzz/reference/families/fused.h"
#include "fuzz/reference/product_table.h"
#include "fuzz/reference/sliding.h"
#include "fuzz/reference/windows.h"

namespace lockstep::fuzz {
namespace {

/// A tap in the border is zero, which an engine may skip, or multiply by an infinity.
void add_tap(Sum& total, const Operand& x, const Pixel& sizes, const Sliding& sliding,
             const std::optional<Pixel>& pixel, const Operand& weights, std::int64_t weight) {
  if (pixel) {
    add_product(total, x, sliding.order.place_of(*pixel, sizes), weights, weight);
  } else if (!weights[weight].is_finite()) {
    total.allow_nan();
  }
}

std::int64_t place_in_filter(const Operand& w, std::int64_t i, std::int64_t j, std::int64_t c,
                             std::int64_t o) {
  return ((i * w.sizes[1] + j) * w.sizes[2] + c) * w.sizes[3] + o;
}

/// Writes the [KH, KW, C] under an output pixel, but for the border.
void read_patch(const double* from, const Sliding& sliding, const Pixel& output, double* into) {
  const std::int64_t step = sliding.place_of({0, 0, 0, 1});
  sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
    if (const std::optional<Pixel> pixel = sliding.source(output, i, j)) {
      const std::int64_t first = sliding.place_of(*pixel);
      for (std::int64_t c = 0; c < sliding.image.c; ++c) into[c] = from[first + c * step];
    }
    into += sliding.image.c;
  });
}

Expected conv2d(const Operands& in, const Conv2dOptions& options) {
  const Operand& w = in[1];
  const Sliding sliding(in[0].sizes, {w.sizes[0], w.sizes[1]}, options);
  const Index sizes = sliding.output_sizes(w.sizes[3]);
  const Pixel outputs = sliding.order.pixel(sizes, 1);
  const ProductTable::Sizes extent{outputs.h * outputs.w, w.sizes.part(0, 3).product(), outputs.c};
  const auto matrices_for = [=](std::int64_t image) -> ProductTables::Matrices {
    return {[=](const double* from, std::int64_t pixel, double* into) {
              read_patch(from, sliding, {image, pixel / outputs.w, pixel % outputs.w, 0}, into);
            },
            {0, outputs.c, 1}};
  };
  const auto tables = options.groups == 1 ? tables_if_they_pay(extent, in) : nullptr;

  return fused(sizes, in, options, [=, &in, &w](const Index& at) {
    const Pixel out = sliding.order.pixel(at);
    if (tables) {
      if (const auto total = tables->at(out.n, out.h * outputs.w + out.w, out.c,
                                        [&] { return matrices_for(out.n); }))
        return Products{*total, out.c};
    }
    const std::int64_t group = out.c / (w.sizes[3] / options.groups);
    Sum total;
    sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
      std::optional<Pixel> source = sliding.source(out, i, j);
      for (std::int64_t c = 0; c < w.sizes[2]; ++c) {
        if (source) source->c = group * w.sizes[2] + c;
        add_tap(total, in[0], sliding.image, sliding, source, w,
                place_in_filter(w, i, j, c, out.c));
      }
    });
    return Products{total, out.c};
  });
}

Expected depthwise_conv2d(const Operands& in, const DepthwiseOptions& options) {
  const Operand& w = in[1];
  const Sliding sliding(in[0].sizes, {w.sizes[0], w.sizes[1]}, options);
  return fused(sliding.output_sizes(w.sizes[2] * w.sizes[3]), in, options,
               [=, &in, &w](const Index& at) {
                 const Pixel out = sliding.order.pixel(at);
                 const std::int64_t c = out.c / w.sizes[3];
                 Sum total;
                 sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
                   add_tap(total, in[0], sliding.image, sliding,
                           sliding.source({out.n, out.h, out.w, c}, i, j), w,
                           place_in_filter(w, i, j, c, out.c % w.sizes[3]));
                 });
                 return Products{total, out.c};
               });
}

Expected conv2d_transpose(const Operands& in, const Conv2dTransposeOptions& options) {
  const Operand& w = in[1];
  const Index sizes(options.output_shape.begin(), options.output_shape.end());
  const Sliding sliding(sizes, {w.sizes[0], w.sizes[1]}, options);
  const Pixel gradients = sliding.order.pixel(in[0].sizes, 1);
  return {sizes, DType::float32, [=, &in, &w](const Index& at) {
            const Pixel pixel = sliding.order.pixel(at);
            const std::int64_t group = pixel.c / w.sizes[2];
            const std::int64_t outputs = w.sizes[3] / options.groups;
            Sum total;
            sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
              std::optional<Pixel> reader = sliding.reader(pixel, i, j);
              for (std::int64_t o = group * outputs; o < (group + 1) * outputs; ++o) {
                if (reader) reader->c = o;
                add_tap(total, in[0], gradients, sliding, reader, w,
                        place_in_filter(w, i, j, pixel.c % w.sizes[2], o));
              }
            });
            return total.total(in.summing);
          }};
}

Expected conv2d_backprop_filter(const Operands& in, const BackpropFilterOptions& options) {
  const Index sizes(options.filter_shape.begin(), options.filter_shape.end());
  const Sliding sliding(in[0].sizes, {sizes[0], sizes[1]}, options);
  const Pixel outputs = sliding.order.pixel(in[1].sizes, 1);
  return {sizes, DType::float32, [=, &in](const Index& at) {
            Sum total;
            for_each_index({outputs.n, outputs.h, outputs.w}, [&](const Index& out) {
              add_tap(total, in[0], sliding.image, sliding,
                      sliding.source({out[0], out[1], out[2], at[2]}, at[0], at[1]), in[1],
                      sliding.order.place_of({out[0], out[1], out[2], at[3]}, outputs));
            });
            return total.total(in.summing);
          }};
}

std::int64_t draw_groups(ShapeRng& draw, const Image& image) {
  if (!draw.chance(0.25)) return 1;
  const std::int64_t groups = draw.coin() ? image.channels : draw.between(2, 3);
  return groups > 0 && image.channels % groups == 0 ? groups : 1;
}

Proposal propose_conv2d(ShapeRng& draw) {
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
  options.groups = draw_groups(draw, image);
  const std::int64_t outputs = options.groups * (options.groups > 1    ? draw.positive(3)
                                                 : deep && draw.coin() ? 1
                                                                       : draw.size());
  const Shape filter{taps[0], taps[1], image.channels / options.groups, outputs};

  const ConvGeometry conv(image.shape(), filter, options);
  OperandSpecs operands{TensorSpec{image.shape()}, TensorSpec{filter}};
  draw_fused(draw, operands, options, conv.result().shape(), options.layout);
  return {operands, options};
}

Proposal propose_depthwise_conv2d(ShapeRng& draw) {
  const Image image = draw_image(draw);
  DepthwiseOptions options;
  const Pair taps = draw_window(draw, image, options);
  const Shape filter{taps[0], taps[1], image.channels,
                     draw.coin() ? 1 : std::min<std::int64_t>(draw.size(), 3)};
  OperandSpecs operands{TensorSpec{image.shape()}, TensorSpec{filter}};
  draw_fused(draw, operands, options, ConvGeometry(image.shape(), filter, options).result().shape(),
             options.layout);
  return {operands, options};
}

Proposal propose_conv2d_transpose(ShapeRng& draw) {
  const Image image = draw_image(draw);
  Conv2dTransposeOptions options{image.shape().dims()};
  const Pair taps = draw_window(draw, image, options);
  options.groups = draw_groups(draw, image);
  const Shape filter{
      taps[0], taps[1], image.channels / options.groups,
      options.groups * (options.groups <= 3 && draw.chance(0.05) ? draw.edge() : draw.size())};
  return {{TensorSpec{ConvGeometry(filter, options).result().shape()}, TensorSpec{filter}},
          options};
}

Proposal propose_conv2d_backprop_filter(ShapeRng& draw) {
  const Image image = draw_image(draw);
  BackpropFilterOptions options;
  const Pair taps = draw_window(draw, image, options);
  options.filter_shape = {taps[0], taps[1], image.channels, draw.size()};
  const ConvGeometry conv(image.shape(), options);
  return {{TensorSpec{image.shape()}, TensorSpec{conv.result().shape()}}, options};
}

/// The second operand's elements along these axes. A size of 0 counts as 1, since the reference's
/// loops over the other sizes still run.
std::int64_t terms_along(const OperandSpecs& operands, std::initializer_list<int> axes) {
  std::int64_t terms = 1;
  for (const int axis : axes)
    terms *= std::max<std::int64_t>(operands[1]->shape.padded_to(4)[axis], 1);
  return terms;
}

template <int... Axes>
std::int64_t filter_terms(const OperandSpecs& operands, const std::any& /*options*/) {
  return terms_along(operands, {Axes...});
}

std::int64_t output_pixels(const OperandSpecs& operands, const BackpropFilterOptions& options) {
  return terms_along(operands, {0, 2, options.layout == Layout::nchw ? 3 : 1});
}

}  // namespace

void add_convolution_entries(OpEntries& entries) {
  entries["conv2d"] = {fused_bound,           conv2d, propose_conv2d,
                       filter_terms<0, 1, 2>, {},     glsl_fused<Conv2dOptions>};
  entries["depthwise_conv2d"] = {fused_bound,
                                 depthwise_conv2d,
                                 propose_depthwise_conv2d,
                                 filter_terms<0, 1>,
                                 {},
                                 glsl_fused<DepthwiseOptions>};
  entries["conv2d_transpose"] = {a_sum, conv2d_transpose, propose_conv2d_transpose,
                                 filter_terms<0, 1, 3>};
  entries["conv2d_backprop_filter"] = {a_sum, conv2d_backprop_filter,
                                       propose_conv2d_backprop_filter, output_pixels};
  for (const char* op :
       {"conv2d", "depthwise_conv2d", "conv2d_transpose", "conv2d_backprop_filter"})
    entries[op].summands = Summands::products;
  entries["conv2d"].has_tables = true;
  for (const char* op : {"conv2d", "depthwise_conv2d"}) entries[op].revision = 3;
  for (const char* op : {"conv2d_transpose", "conv2d_backprop_filter"}) entries[op].revision = 2;
}

}  // namespace lockstep::fuzz
