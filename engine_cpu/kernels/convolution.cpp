#include "engine_cpu/kernels/images.h"
#include "engine_cpu/kernels/products.h"

namespace lockstep::cpu {
namespace {

/// With so few channels, a transposed image would have only short runs to copy.
bool reads_planes(const ConvGeometry& conv) {
  return conv.groups == 1 && conv.depth() > 0 && conv.group_inputs() <= picture_channels;
}

/// Each group is a product of its patches. Those of a pointwise convolution are the image itself.
void convolve_by_products(Workspace& workspace, const Array& x, Layout layout, const Array& w,
                          const Array& y, const ConvGeometry& conv, const Epilogue& epilogue) {
  const std::int64_t pixels = conv.window.output_pixels();
  const std::int64_t depth = conv.depth();
  const std::int64_t outputs = conv.group_outputs();
  const bool has_planes = layout == Layout::nchw;
  const bool is_pointwise = !has_planes && (conv.is_pointwise() || depth == 0);
  workspace.paths.took(has_planes     ? Path("conv.planes")
                       : is_pointwise ? Path("conv.pointwise")
                                      : Path("conv.im2col"));
  const Factors filters(
      workspace, w,
      {conv.groups, [=](std::int64_t group) { return group * outputs; }, conv.outputs}, depth,
      outputs, pixels);
  const Bands bands(workspace, 1, pixels, depth, conv.outputs, epilogue,
                    conv.groups == 1 ? Bands::Split::rows_unless_few : Bands::Split::rows);
  const Array room = workspace.allocate({{is_pointwise ? 0 : bands.shares, bands.rows, depth}});
  bands.run(epilogue, [=, &routines = workspace.routines](const Band& band, const Epilogue& after) {
    float* patches =
        is_pointwise ? data(x) + band.row * depth : data(room) + band.share * room.shape[1] * depth;
    for (std::int64_t group = 0; group < conv.groups; ++group) {
      if (has_planes) {
        patches_of_planes(data(x), conv.window, band.row, band.rows, patches);
      } else if (!is_pointwise) {
        im2col(routines, data(x), conv, group, band.row, band.rows, patches);
      }
      const std::int64_t column = group * outputs + band.column;
      filters.multiply({.a = has_planes ? Matrix{patches, 1, band.rows} : Matrix{patches, depth},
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
    convolve_by_products(workspace, x, layout, args[1], y, conv, epilogue);
  }
  return from_nhwc(workspace, y, conv.result());
}

}  // namespace

void add_convolution_kernels(Kernels& kernels) {
  kernels["conv2d"] = forward<Conv2dOptions>;
  kernels["depthwise_conv2d"] = forward<DepthwiseOptions>;
}

}  // namespace lockstep::cpu
