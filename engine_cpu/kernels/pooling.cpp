#include "engine_cpu/kernels/images.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// The channels of one pixel of an [N, H, W, C] array.
template <class T = float>
Vector<T> channels_of(const Array& image, std::int64_t pixel) {
  return {data<T>(image) + pixel * image.shape[-1], image.shape[-1]};
}

Array extreme_pool(Workspace& workspace, const Args& args, float identity, auto pick) {
  const auto& options = args.options<PoolOptions>();
  const Window window(args[0].shape, options.window, options);
  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array y = workspace.allocate({window.output().nhwc()});
  for (std::int64_t output = 0; output < window.output_pixels(); ++output) {
    Vector<float> best = channels_of(y, output).setConstant(identity);
    for_each_tap(window, output, [&](std::int64_t /*tap*/, std::int64_t pixel) {
      const Vector<float> next = channels_of(x, pixel);
      for (Eigen::Index c = 0; c < best.size(); ++c) best[c] = pick(best[c], next[c]);
    });
  }
  return from_nhwc(workspace, y, window.output());
}

float divisor(const Window& window, std::int64_t output, bool count_padding) {
  std::int64_t inside = 0;
  for_each_tap(window, output, [&](std::int64_t, std::int64_t) { ++inside; });
  return static_cast<float>(count_padding ? window.taps() : std::max<std::int64_t>(inside, 1));
}

Array avg_pool(Workspace& workspace, const Args& args) {
  const auto& options = args.options<AvgPoolOptions>();
  const Window window(args[0].shape, options.window, options);
  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array y = workspace.allocate({window.output().nhwc()});
  for (std::int64_t output = 0; output < window.output_pixels(); ++output) {
    Vector<float> total = channels_of(y, output).setZero();
    for_each_tap(window, output,
                 [&](std::int64_t, std::int64_t pixel) { total += channels_of(x, pixel); });
    total /= divisor(window, output, options.count_padding);
  }
  return from_nhwc(workspace, y, window.output());
}

Array avg_pool_backprop(Workspace& workspace, const Args& args) {
  const auto& options = args.options<AvgPoolBackpropOptions>();
  const Window window(options.input_shape, options.window, options);
  const Array dy = to_nhwc(workspace, args[0], options.layout);
  const Array dx = workspace.zeros({window.image.nhwc()});
  for (std::int64_t output = 0; output < window.output_pixels(); ++output) {
    const float count = divisor(window, output, options.count_padding);
    for_each_tap(window, output, [&](std::int64_t, std::int64_t pixel) {
      channels_of(dx, pixel) += channels_of(dy, output) / count;
    });
  }
  return from_nhwc(workspace, dx, window.image);
}

/// The tap of each first maximum, as [N, OH, OW, C].
Array first_maxima(Workspace& workspace, const Array& image, const Window& window) {
  const Array x = to_nhwc(workspace, image, window.image.layout);
  Array positions = workspace.allocate({window.output().nhwc(), DType::int32});
  const Array scratch = workspace.allocate({{window.image.channels}});
  Vector<float> best = channels_of(scratch, 0);
  for (std::int64_t output = 0; output < window.output_pixels(); ++output) {
    Vector<std::int32_t> taps = channels_of<std::int32_t>(positions, output).setConstant(-1);
    for_each_tap(window, output, [&](std::int64_t tap, std::int64_t pixel) {
      const Vector<float> next = channels_of(x, pixel);
      for (Eigen::Index c = 0; c < best.size(); ++c) {
        if (taps[c] >= 0 && !displaces<std::greater<>>(next[c], best[c])) continue;
        taps[c] = static_cast<std::int32_t>(tap);
        best[c] = next[c];
      }
    });
  }
  return positions;
}

Array max_pool_positions(Workspace& workspace, const Args& args) {
  const auto& options = args.options<PoolOptions>();
  const Window window(args[0].shape, options.window, options);
  return from_nhwc(workspace, first_maxima(workspace, args[0], window), window.output());
}

Array max_pool_backprop(Workspace& workspace, const Args& args) {
  const auto& options = args.options<PoolOptions>();
  const Window window(args[1].shape, options.window, options);
  const Array positions = first_maxima(workspace, args[1], window);
  const Array dy = to_nhwc(workspace, args[0], options.layout);
  const Array dx = workspace.zeros({window.image.nhwc()});
  for (std::int64_t output = 0; output < window.output_pixels(); ++output) {
    for_each_tap(window, output, [&](std::int64_t tap, std::int64_t pixel) {
      const auto chosen =
          channels_of<std::int32_t>(positions, output) == static_cast<std::int32_t>(tap);
      channels_of(dx, pixel) += chosen.select(channels_of(dy, output), 0.0F);
    });
  }
  return from_nhwc(workspace, dx, window.image);
}

}  // namespace

void add_pooling_kernels(Kernels& kernels) {
  kernels["max_pool"] = [](Workspace& workspace, const Args& args) {
    return extreme_pool(workspace, args, -infinity, larger);
  };
  kernels["min_pool"] = [](Workspace& workspace, const Args& args) {
    return extreme_pool(workspace, args, infinity, smaller);
  };
  kernels["avg_pool"] = avg_pool;
  kernels["max_pool_positions"] = max_pool_positions;
  kernels["max_pool_backprop"] = max_pool_backprop;
  kernels["avg_pool_backprop"] = avg_pool_backprop;
}

}  // namespace lockstep::cpu
