#include "engine_cpu/kernels/images.h"
#include "engine_cpu/kernels/values.h"

namespace lockstep::cpu {
namespace {

float divisor(const Reach& reach, bool count_padding) {
  return static_cast<float>(count_padding ? reach.window.taps()
                                          : std::max<std::int64_t>(reach.taps_inside(), 1));
}

Array pool(Workspace& workspace, const Array& image, const Window& window, Folding folding,
           bool count_padding = false) {
  const Array x = to_nhwc(workspace, image, window.image.layout);
  const Array y = workspace.allocate({window.output().nhwc()});
  workspace.in_parallel(window.output_pixels(), window.taps() * window.image.channels,
                        [=, &routines = workspace.routines](Share share) {
                          sweep_pixels(routines, window,
                                       {.folding = folding, .x = data(x), .y = data(y)},
                                       share.first, share.end, count_padding);
                        });
  return from_nhwc(workspace, y, window.output());
}

template <Folding How>
Array extreme_pool(Workspace& workspace, const Args& args) {
  const auto& options = args.options<PoolOptions>();
  return pool(workspace, args[0], {args[0].shape, options.window, options}, How);
}

Array avg_pool(Workspace& workspace, const Args& args) {
  const auto& options = args.options<AvgPoolOptions>();
  const Window window(args[0].shape, options.window, options);
  if (window.taps() <= short_sum)
    return pool(workspace, args[0], window, Folding::sum, options.count_padding);

  const Array x = to_nhwc(workspace, args[0], options.layout);
  const Array y = workspace.allocate({window.output().nhwc()});
  const std::int64_t channels = window.image.channels;
  const std::int64_t cost = window.taps() * channels;
  const Array room =
      workspace.scratch<double>(workspace.shares_of(window.output_pixels(), cost), channels);
  workspace.in_parallel(window.output_pixels(), cost, [=](Share share) {
    double* totals = data<double>(room) + share.number * channels;
    for_each_window(window, share.first, share.end, [&](const Reach& reach) {
      std::fill_n(totals, channels, 0.0);
      reach.for_each_tap([&](std::int64_t /*tap*/, std::int64_t pixel) {
        std::transform(totals, totals + channels, data(x) + pixel * channels, totals, std::plus());
      });
      std::transform(totals, totals + channels, data(y) + reach.output * channels,
                     [by = divisor(reach, options.count_padding)](double total) {
                       return to_float(total / by);
                     });
    });
  });
  return from_nhwc(workspace, y, window.output());
}

/// The gradient of an image. `share(reach, tap, element)` is what a window gives to that tap, for
/// one element of the forward result.
Array gradient(Workspace& workspace, const Window& window, auto share) {
  const Array dx = workspace.allocate({window.image.nhwc()});
  const std::int64_t channels = window.image.channels;
  const std::int64_t count = dx.shape.elements();
  const bool is_short = window.taps() <= short_sum;
  const Array wide = workspace.scratch<double>(is_short ? 0 : 1, count);
  const auto add_into = [=]<class Total>(Total* totals) {
    std::fill_n(totals, count, 0);
    for_each_window(window, [&](const Reach& reach) {
      reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
        for (std::int64_t c = 0; c < channels; ++c)
          totals[pixel * channels + c] += share(reach, tap, reach.output * channels + c);
      });
    });
  };
  workspace.run([=] {
    if (is_short) return add_into(data(dx));
    add_into(data<double>(wide));
    std::transform(data<double>(wide), data<double>(wide) + count, data(dx), to_float);
  });
  return from_nhwc(workspace, dx, window.image);
}

Array avg_pool_backprop(Workspace& workspace, const Args& args) {
  const auto& options = args.options<AvgPoolBackpropOptions>();
  return gradient(
      workspace, {options.input_shape, options.window, options},
      [dy = to_nhwc(workspace, args[0], options.layout), counts = options.count_padding](
          const Reach& reach, std::int64_t /*tap*/, std::int64_t element) {
        return data(dy)[element] / divisor(reach, counts);
      });
}

/// The tap of each first maximum, as [N, OH, OW, C].
Array first_maxima(Workspace& workspace, const Array& image, const Window& window) {
  const Array x = to_nhwc(workspace, image, window.image.layout);
  const std::int64_t channels = window.image.channels;
  Array positions = workspace.allocate({window.output().nhwc(), DType::int32});
  const Array room = workspace.allocate({{channels}});
  workspace.run([=] {
    float* best = data(room);
    for_each_window(window, [&](const Reach& reach) {
      std::int32_t* taps = data<std::int32_t>(positions) + reach.output * channels;
      std::fill_n(taps, channels, -1);
      reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
        const float* next = data(x) + pixel * channels;
        for (std::int64_t c = 0; c < channels; ++c) {
          if (taps[c] >= 0 && !displaces<std::greater<>>(next[c], best[c])) continue;
          taps[c] = static_cast<std::int32_t>(tap);
          best[c] = next[c];
        }
      });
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
  return gradient(workspace, window, [=](const Reach&, std::int64_t tap, std::int64_t element) {
    return data<std::int32_t>(positions)[element] == tap ? data(dy)[element] : 0.0F;
  });
}

}  // namespace

void add_pooling_kernels(Kernels& kernels) {
  kernels["max_pool"] = extreme_pool<Folding::largest>;
  kernels["min_pool"] = extreme_pool<Folding::smallest>;
  kernels["avg_pool"] = avg_pool;
  kernels["max_pool_positions"] = max_pool_positions;
  kernels["max_pool_backprop"] = max_pool_backprop;
  kernels["avg_pool_backprop"] = avg_pool_backprop;
}

}  // namespace lockstep::cpu
