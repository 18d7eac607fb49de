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

float divisor(const Reach& reach, bool count_padding) {
  return static_cast<float>(count_padding ? reach.window.taps()
                                          : std::max<std::int64_t>(reach.taps_inside(), 1));
}

/// `combine(totals, values)` takes a chunk of channels.
template <class Options>
Array pool(Workspace& workspace, const Args& args, float identity, auto combine) {
  const auto& options = args.options<Options>();
  const Window window(args[0].shape, options.window, options);
  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array y = workspace.allocate({window.output().nhwc()});
  const float* image = data<float>(x);
  workspace.in_parallel(
      window.output_pixels(), window.taps() * window.image.channels, [&](Share share) {
        for_each_window(window, share.first, share.end, [&](const Reach& reach) {
          fold_channels(reach, data<float>(y), window.image.channels, identity,
                        [&](auto& totals, auto chunk_of, std::int64_t /*tap*/, std::int64_t pixel) {
                          combine(totals, chunk_of(image, pixel));
                        });
          if constexpr (requires { options.count_padding; })
            channels_of(y, reach.output) /= divisor(reach, options.count_padding);
        });
      });
  return from_nhwc(workspace, y, window.output());
}

template <bool Largest>
Array extreme_pool(Workspace& workspace, const Args& args) {
  return pool<PoolOptions>(workspace, args, Largest ? -infinity : infinity,
                           [](auto& best, const auto& next) {
                             best = best.binaryExpr(next, ExtremeOf<float, Largest>());
                           });
}

Array avg_pool(Workspace& workspace, const Args& args) {
  const auto& options = args.options<AvgPoolOptions>();
  const Window window(args[0].shape, options.window, options);
  if (window.taps() <= short_sum)
    return pool<AvgPoolOptions>(workspace, args, 0,
                                [](auto& totals, const auto& next) { totals += next; });

  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array y = workspace.allocate({window.output().nhwc()});
  workspace.in_parallel(window.output_pixels(), window.taps() * window.image.channels,
                        [&](Share share) {
                          Eigen::ArrayXd totals(window.image.channels);
                          for_each_window(window, share.first, share.end, [&](const Reach& reach) {
                            totals.setZero();
                            reach.for_each_tap([&](std::int64_t /*tap*/, std::int64_t pixel) {
                              totals += channels_of(x, pixel).cast<double>();
                            });
                            channels_of(y, reach.output) =
                                (totals / divisor(reach, options.count_padding)).cast<float>();
                          });
                        });
  return from_nhwc(workspace, y, window.output());
}

/// The gradient of an image. `share(reach, tap)` is the channels that a window gives to that tap.
Array gradient(Workspace& workspace, const Window& window, auto share) {
  const Array dx = workspace.zeros({window.image.nhwc()});
  const std::int64_t channels = window.image.channels;
  const auto add_into = [&]<class Total>(Total* totals) {
    for_each_window(window, [&](const Reach& reach) {
      reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
        Vector<Total>(totals + pixel * channels, channels) +=
            share(reach, tap).template cast<Total>();
      });
    });
  };
  if (window.taps() <= short_sum) {
    add_into(data<float>(dx));
  } else {
    Eigen::ArrayXd totals = Eigen::ArrayXd::Zero(dx.shape.elements());
    add_into(totals.data());
    Vector<float>(data<float>(dx), totals.size()) = totals.cast<float>();
  }
  return from_nhwc(workspace, dx, window.image);
}

Array avg_pool_backprop(Workspace& workspace, const Args& args) {
  const auto& options = args.options<AvgPoolBackpropOptions>();
  const Array dy = to_nhwc(workspace, args[0], options.layout);
  return gradient(workspace, {options.input_shape, options.window, options},
                  [&](const Reach& reach, std::int64_t /*tap*/) {
                    return channels_of(dy, reach.output) / divisor(reach, options.count_padding);
                  });
}

/// The tap of each first maximum, as [N, OH, OW, C].
Array first_maxima(Workspace& workspace, const Array& image, const Window& window) {
  const Array x = to_nhwc(workspace, image, window.image.layout);
  Array positions = workspace.allocate({window.output().nhwc(), DType::int32});
  const Array scratch = workspace.allocate({{window.image.channels}});
  Vector<float> best = channels_of(scratch, 0);
  for_each_window(window, [&](const Reach& reach) {
    Vector<std::int32_t> taps = channels_of<std::int32_t>(positions, reach.output).setConstant(-1);
    reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
      const Vector<float> next = channels_of(x, pixel);
      for (Eigen::Index c = 0; c < best.size(); ++c) {
        if (taps[c] >= 0 && !displaces<std::greater<>>(next[c], best[c])) continue;
        taps[c] = static_cast<std::int32_t>(tap);
        best[c] = next[c];
      }
    });
  });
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
  return gradient(workspace, window, [&](const Reach& reach, std::int64_t tap) {
    return (channels_of<std::int32_t>(positions, reach.output) == static_cast<std::int32_t>(tap))
        .select(channels_of(dy, reach.output), 0.0F);
  });
}

}  // namespace

void add_pooling_kernels(Kernels& kernels) {
  kernels["max_pool"] = extreme_pool<true>;
  kernels["min_pool"] = extreme_pool<false>;
  kernels["avg_pool"] = avg_pool;
  kernels["max_pool_positions"] = max_pool_positions;
  kernels["max_pool_backprop"] = max_pool_backprop;
  kernels["avg_pool_backprop"] = avg_pool_backprop;
}

}  // namespace lockstep::cpu
