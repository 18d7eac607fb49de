#include "common/ops/convolution.h"
#include "engine_cpu/kernels/images.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

/// Room for the patch matrix, a band of output pixels at a time for each thread.
class Bands {
 public:
  Bands(Workspace& workspace, const ConvGeometry& conv, int shares = 1)
      : depth_(conv.depth()),
        pixels_(std::clamp<std::int64_t>(workspace.options.band_elements / depth_, 1,
                                         conv.window.output_pixels())),
        patches_(workspace.allocate({{shares, pixels_, depth_}})) {
    if (pixels_ < conv.window.output_pixels()) workspace.paths.took("bands");
  }

  /// Calls `use(first, count, patches)` for each band of a share of the pixels.
  void for_each(Share share, auto use) const {
    const MatrixRef patches{data<float>(patches_) + share.number * pixels_ * depth_, depth_};
    for (std::int64_t first = share.first; first < share.end; first += pixels_) {
      use(first, std::min(pixels_, share.end - first), patches);
    }
  }

 private:
  std::int64_t depth_;
  std::int64_t pixels_;
  Array patches_;
};

void for_each_band(Workspace& workspace, const ConvGeometry& conv, auto use) {
  Bands(workspace, conv).for_each({0, conv.window.output_pixels(), 0}, use);
}

/// Writes a row [KH, KW, C / groups] for each of `count` output pixels.
void im2col(const Array& x, const ConvGeometry& conv, std::int64_t group, std::int64_t first,
            std::int64_t count, float* patches) {
  const std::int64_t channels = conv.group_inputs();
  const std::int64_t depth = conv.depth();
  const float* image = data<float>(x);
  for_each_window(conv.window, first, first + count, [&](const Reach& reach) {
    float* patch = patches + (reach.output - first) * depth;
    if (reach.taps_inside() < conv.window.taps()) std::fill_n(patch, depth, 0.0F);
    reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
      Vector<float>(patch + tap * channels, channels) =
          ConstVector<float>(image + (pixel * conv.groups + group) * channels, channels);
    });
  });
}

void convolve_by_patches(Workspace& workspace, const Array& x, float* w, float* y,
                         const ConvGeometry& conv, const Epilogue::OnRows& on_rows) {
  const std::int64_t pixels = conv.window.output_pixels();
  const std::int64_t cost = conv.depth() * (conv.groups + conv.outputs / terms_per_read);
  const Bands bands(workspace, conv, workspace.shares_of(pixels, cost));
  workspace.in_parallel(pixels, cost, [&](Share share) {
    bands.for_each(share, [&](std::int64_t first, std::int64_t count, MatrixRef patches) {
      for (std::int64_t group = 0; group < conv.groups; ++group) {
        const std::int64_t channel = group * conv.group_outputs();
        im2col(x, conv, group, first, count, patches.data);
        gemm(patches, {w + channel, conv.outputs},
             {y + first * conv.outputs + channel, conv.outputs}, count, conv.depth(),
             conv.group_outputs());
      }
      on_rows(y + first * conv.outputs, count);
    });
  });
}

void convolve_each_channel(Workspace& workspace, const float* x, const float* w, float* y,
                           const ConvGeometry& conv, const Epilogue::OnRows& on_rows) {
  const std::int64_t channels = conv.outputs;
  const std::int64_t band = ceil_div(4 * block_length, channels);
  workspace.in_parallel(conv.window.output_pixels(), conv.depth() * channels, [&](Share share) {
    for (std::int64_t first = share.first; first < share.end; first += band) {
      const std::int64_t end = std::min(first + band, share.end);
      for_each_window(conv.window, first, end, [&](const Reach& reach) {
        fold_channels(reach, y, channels, 0,
                      [&](auto& totals, auto chunk_of, std::int64_t tap, std::int64_t pixel) {
                        totals += chunk_of(x, pixel) * chunk_of(w, tap);
                      });
      });
      on_rows(y + first * channels, end - first);
    }
  });
}

Array convolve(Workspace& workspace, const Array& x, const Array& w, const ConvGeometry& conv,
               const Epilogue::OnRows& on_rows) {
  Array y = workspace.allocate({conv.result().nhwc()});
  if (conv.is_pointwise() || conv.depth() == 0) {
    workspace.paths.took("conv.pointwise");
    const std::array<MatrixRef, 2> operands{
        {{data<float>(x), conv.depth()}, {data<float>(w), conv.outputs}}};
    multiply(
        workspace, [&](std::int64_t) { return operands; }, data<float>(y), 1,
        conv.window.output_pixels(), conv.depth(), conv.outputs, on_rows);
  } else if (conv.is_channelwise() && conv.groups > 1) {
    workspace.paths.took("conv.depthwise");
    convolve_each_channel(workspace, data<float>(x), data<float>(w), data<float>(y), conv, on_rows);
  } else {
    workspace.paths.took("conv.im2col");
    convolve_by_patches(workspace, x, data<float>(w), data<float>(y), conv, on_rows);
  }
  return y;
}

template <class Options>
Array forward(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Options>();
  const ConvGeometry conv(args[0].shape, args[1].shape, options);
  Epilogue epilogue(args, options);
  // A rank-1 operand runs along the channels under either layout.
  for (std::optional<Array>* operand : {&epilogue.bias, &epilogue.slope}) {
    if (*operand && (*operand)->shape.rank() > 1)
      *operand = to_nhwc(workspace, **operand, options.layout);
  }
  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array y = epilogue.finish(workspace, conv.outputs, [&](const Epilogue::OnRows& on_rows) {
    return convolve(workspace, x, args[1], conv, on_rows);
  });
  return from_nhwc(workspace, y, conv.result());
}

/// Each output pixel's gradient times the filter is a patch, which is added where it came from.
Array conv2d_transpose(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Conv2dTransposeOptions>();
  const ConvGeometry conv(args[1].shape, options);
  const Array dy = to_nhwc(workspace, args[0], options.layout);
  if (!dy.storage) return workspace.zeros(args.result);

  const std::int64_t channels = conv.group_inputs();
  const Array dx = workspace.zeros({conv.window.image.nhwc()});
  for_each_band(workspace, conv, [&](std::int64_t first, std::int64_t count, MatrixRef patches) {
    for (std::int64_t group = 0; group < conv.groups; ++group) {
      const std::int64_t output = group * conv.group_outputs();
      gemm({data<float>(dy) + first * conv.outputs + output, conv.outputs},
           {data<float>(args[1]) + output, conv.outputs, true}, patches, count,
           conv.group_outputs(), conv.depth());
      for_each_window(conv.window, first, first + count, [&](const Reach& reach) {
        const float* patch = patches.data + (reach.output - first) * patches.row_stride;
        reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
          Vector<float>(data<float>(dx) + (pixel * conv.groups + group) * channels, channels) +=
              ConstVector<float>(patch + tap * channels, channels);
        });
      });
    }
  });
  return from_nhwc(workspace, dx, conv.window.image);
}

Array conv2d_backprop_filter(Workspace& workspace, const Args& args) {
  const auto& options = args.options<BackpropFilterOptions>();
  const ConvGeometry conv(args[0].shape, options);
  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array dy = to_nhwc(workspace, args[1], options.layout);
  Array dw = workspace.zeros(args.result);
  if (!dy.storage) return dw;
  for_each_band(workspace, conv, [&](std::int64_t first, std::int64_t count, MatrixRef patches) {
    im2col(x, conv, 0, first, count, patches.data);
    gemm({patches.data, conv.depth(), true}, {data<float>(dy) + first * conv.outputs, conv.outputs},
         {data<float>(dw), conv.outputs}, conv.depth(), count, conv.outputs, Into::add);
  });
  return dw;
}

}  // namespace

void add_convolution_kernels(Kernels& kernels) {
  kernels["conv2d"] = forward<Conv2dOptions>;
  kernels["depthwise_conv2d"] = forward<DepthwiseOptions>;
  kernels["conv2d_transpose"] = conv2d_transpose;
  kernels["conv2d_backprop_filter"] = conv2d_backprop_filter;
}

}  // namespace lockstep::cpu
