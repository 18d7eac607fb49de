#include "common/ops/convolution.h"

#include <algorithm>

#include "engine_cpu/kernels/images.h"

namespace lockstep::cpu {
namespace {

/// The patch matrix is built a band of rows at a time, so that it stays in the cache.
constexpr std::int64_t band_elements = 1 << 17;

/// Calls `use(first, count, patches)` for each band of output pixels.
void for_each_band(Workspace& workspace, const ConvGeometry& conv, auto use) {
  const std::int64_t pixels = conv.window.output_pixels();
  const std::int64_t band = std::clamp<std::int64_t>(band_elements / conv.depth(), 1, pixels);
  const Array patches = workspace.allocate({{band, conv.depth()}});
  for (std::int64_t first = 0; first < pixels; first += band) {
    use(first, std::min(band, pixels - first), MatrixRef{data<float>(patches), conv.depth()});
  }
}

/// Writes a row [KH, KW, C / groups] for each of `count` output pixels.
void im2col(const Array& x, const ConvGeometry& conv, std::int64_t group, std::int64_t first,
            std::int64_t count, float* patches) {
  const std::int64_t channels = conv.group_inputs();
  std::fill_n(patches, count * conv.depth(), 0.0F);
  for (std::int64_t i = 0; i < count; ++i, patches += conv.depth()) {
    for_each_tap(conv.window, first + i, [&](std::int64_t tap, std::int64_t pixel) {
      const float* from = data<float>(x) + (pixel * conv.groups + group) * channels;
      std::copy_n(from, channels, patches + tap * channels);
    });
  }
}

Array convolve(Workspace& workspace, const Array& x, const Array& w, const ConvGeometry& conv) {
  const TensorSpec spec{conv.result().nhwc()};
  if (conv.depth() == 0) return workspace.zeros(spec);

  Array y = workspace.allocate(spec);
  if (conv.is_pointwise()) {
    workspace.paths.took(Path::conv_pointwise);
    gemm({data<float>(x), conv.depth()}, {data<float>(w), conv.outputs},
         {data<float>(y), conv.outputs}, conv.window.output_pixels(), conv.depth(), conv.outputs);
    return y;
  }

  workspace.paths.took(Path::conv_im2col);
  for_each_band(workspace, conv, [&](std::int64_t first, std::int64_t count, MatrixRef patches) {
    for (std::int64_t group = 0; group < conv.groups; ++group) {
      const std::int64_t channel = group * conv.group_outputs();
      im2col(x, conv, group, first, count, patches.data);
      gemm(patches, {data<float>(w) + channel, conv.outputs},
           {data<float>(y) + first * conv.outputs + channel, conv.outputs}, count, conv.depth(),
           conv.group_outputs());
    }
  });
  return y;
}

template <class Options>
Array forward(Workspace& workspace, const Args& args) {
  const auto& options = args.options<Options>();
  const ConvGeometry conv(args[0].shape, args[1].shape, options);
  const Array x = to_nhwc(workspace, args[0], options.layout);
  Array y = from_nhwc(workspace, convolve(workspace, x, args[1], conv), conv.result());

  Epilogue epilogue(args, options);
  for (std::optional<Array>* operand : {&epilogue.bias, &epilogue.slope}) {
    if (*operand && options.layout == Layout::nchw && (*operand)->shape.rank() == 1) {
      (*operand)->shape = {(*operand)->shape[0], 1, 1};
    }
  }
  epilogue.apply(workspace, y);
  return y;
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
    gemm({data<float>(dy) + first * conv.outputs, conv.outputs},
         {data<float>(args[1]), conv.outputs, true}, patches, count, conv.outputs, conv.depth());
    for (std::int64_t i = 0; i < count; ++i) {
      for_each_tap(conv.window, first + i, [&](std::int64_t tap, std::int64_t pixel) {
        const float* from = patches.data + i * conv.depth() + tap * channels;
        float* into = data<float>(dx) + pixel * channels;
        std::transform(from, from + channels, into, into, std::plus{});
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
