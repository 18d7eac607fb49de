#include "engine_cpu/kernels/images.h"
#include "engine_cpu/kernels/lines.h"
#include "engine_cpu/kernels/products.h"

namespace lockstep::cpu {
namespace {

/// With so few channels, transposing the image would take about as long as convolving it.
bool reads_planes(const ConvGeometry& conv) {
  return conv.groups == 1 && conv.group_inputs() <= picture_channels && Lines::suit(conv);
}

/// Each line of the result is a product whose rows overlap in the image.
void convolve_lines(Workspace& workspace, const Array& x, Layout layout, const Factors& filters,
                    const Array& y, const ConvGeometry& conv, const Epilogue& epilogue) {
  workspace.paths.took(layout == Layout::nchw ? Path("conv.planes") : Path("conv.lines"));
  const std::int64_t width = conv.window.columns.outputs;
  const Bands bands(workspace, conv.window.output_pixels() / width, width, filters.k, filters.n,
                    epilogue, Bands::Split::rows);
  bands.run(epilogue, [=, lines = Lines(workspace, x, layout, conv.window, bands.shares,
                                        bands.rows)](const Band& band, const Epilogue& after) {
    Product product = lines.under(band.row, band.rows, band.share, filters.neutral());
    product.c = data(y) + band.row * filters.n;
    product.c_step = product.n = filters.n;
    product.finish = after.finish(0);
    filters.multiply(product, 0, 0);
  });
}

/// Each group is a product of its patches. Those of a pointwise convolution are the image itself.
void convolve_patches(Workspace& workspace, const Array& x, const Factors& filters, const Array& y,
                      const ConvGeometry& conv, const Epilogue& epilogue) {
  const std::int64_t depth = conv.depth();
  const std::int64_t outputs = conv.group_outputs();
  const bool is_pointwise = conv.is_pointwise() || depth == 0;
  workspace.paths.took(is_pointwise ? Path("conv.pointwise") : Path("conv.im2col"));
  const Bands bands(workspace, 1, conv.window.output_pixels(), depth, conv.outputs, epilogue,
                    conv.groups == 1 ? Bands::Split::rows_unless_few : Bands::Split::rows);
  const Array room = workspace.allocate({{is_pointwise ? 0 : bands.shares, bands.rows, depth}});
  bands.run(epilogue, [=, &routines = workspace.routines](const Band& band, const Epilogue& after) {
    float* patches =
        is_pointwise ? data(x) + band.row * depth : data(room) + band.share * room.shape[1] * depth;
    for (std::int64_t group = 0; group < conv.groups; ++group) {
      if (!is_pointwise)
        im2col(routines, data(x), conv, group, band.row, band.rows, patches, filters.neutral());
      const std::int64_t column = group * outputs + band.column;
      filters.multiply({.a = {patches, depth},
                        .c = data(y) + band.row * conv.outputs + column,
                        .c_step = conv.outputs,
                        .m = band.rows,
                        .n = std::min(band.columns, outputs),
                        .finish = after.finish(column)},
                       group, band.column);
    }
  });
}

void convolve_each_channel(Workspace& workspace, const Array& x, const Array& w, const Array& y,
                           const ConvGeometry& conv, const Epilogue& epilogue) {
  workspace.paths.took("conv.depthwise");
  const std::int64_t channels = conv.outputs;
  const std::int64_t line = conv.window.columns.outputs;
  const std::int64_t fitting = ceil_div(workspace.options.band_elements / 4 + 1, channels);
  const std::int64_t band =
      fitting > line ? fitting - fitting % line : std::max<std::int64_t>(fitting, 16);
  const std::int64_t cost = std::max(channels, workspace.routines.packet_size) *
                            (ceil_div(conv.depth(), 2) + epilogue.cost());
  workspace.in_parallel(conv.window.output_pixels(), cost,
                        [=, &routines = workspace.routines](Share share) {
                          for (std::int64_t first = share.first; first < share.end; first += band) {
                            const std::int64_t end = std::min(first + band, share.end);
                            sweep_pixels(routines, conv.window,
                                         {.folding = Folding::weighted_sum,
                                          .x = data(x),
                                          .y = data(y),
                                          .weights = data(w),
                                          .finish = epilogue.finish(0)},
                                         first, end);
                            epilogue.apply(first * channels, end * channels);
                          }
                        });
}

template <class Options>
Array forward(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Options>();
  const ConvGeometry conv(args.image_shape(), args[1].shape, options);
  Sequel sequel(args, options);
  for (std::size_t i = 1; i < sequel.operands.size(); ++i) {
    // A bias or a slope of rank 1 runs along the channels under either layout.
    Array& operand = sequel.operands[i];
    if (i >= sequel.own_operands || operand.shape.rank() > 1)
      operand = to_nhwc(workspace, operand, options.layout);
  }
  const Layout given = args.takes_planes ? Layout::nchw : options.layout;
  const Layout layout = reads_planes(conv) ? given : Layout::nhwc;
  const Array x = layout == given ? args[0] : to_nhwc(workspace, args[0], given);
  const Array y = workspace.allocate({conv.result().nhwc()});
  const Epilogue epilogue(workspace, std::move(sequel), y, conv.outputs);
  if (conv.is_channelwise() && conv.groups > 1) {
    convolve_each_channel(workspace, x, args[1], y, conv, epilogue);
  } else {
    convolve_by_products(workspace, x, layout, filters_of(workspace, args[1], conv), y, conv,
                         epilogue);
  }
  return from_nhwc(workspace, y, conv.result());
}

}  // namespace

Factors filters_of(Workspace& workspace, const Array& w, const ConvGeometry& conv) {
  const std::int64_t outputs = conv.group_outputs();
  return {workspace,
          w,
          {conv.groups, [=](std::int64_t group) { return group * outputs; }, conv.outputs},
          conv.depth(),
          outputs,
          conv.window.output_pixels()};
}

void convolve_by_products(Workspace& workspace, const Array& x, Layout layout,
                          const Factors& filters, const Array& y, const ConvGeometry& conv,
                          const Epilogue& epilogue) {
  if (layout == Layout::nchw || (!conv.is_pointwise() && Lines::suit(conv))) {
    convolve_lines(workspace, x, layout, filters, y, conv, epilogue);
  } else {
    convolve_patches(workspace, x, filters, y, conv, epilogue);
  }
}

void add_convolution_kernels(Kernels& kernels) {
  kernels["conv2d"] = forward<Conv2dOptions>;
  kernels["depthwise_conv2d"] = forward<DepthwiseOptions>;
}

}  // namespace lockstep::cpu
