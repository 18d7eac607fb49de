#include "engine_gl/kernels/images.h"
#include "engine_gl/planning/products.h"

namespace lockstep::gl {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The macros of kernels/pool.glsl.
struct Pooling {
  std::string_view step;
  double identity;
  std::string_view finish = "total";
  DType dtype = DType::float32;
};

constexpr Pooling largest{"maximum(total, x)", -infinity};
constexpr Pooling smallest{"minimum(total, x)", infinity};
constexpr Pooling average{"total + x", 0, "total / divisor"};
constexpr Pooling first_match{"total < 0 && is_extreme(x, y) ? tap : total", -1, "total",
                              DType::int32};

bool counts_padding(const auto& options) {
  if constexpr (requires { options.count_padding; }) return options.count_padding;
  return false;
}

Launch pool_launch(Workspace& workspace, std::string_view kernel, const Packed& x,
                   const Window& window, const Pooling& pooling, bool count_padding) {
  Launch launch = window_launch(workspace, kernel, window);
  launch.define("STEP", pooling.step)
      .define("FINISH", pooling.finish)
      .input("x", x)
      .uniform("u_identity", lane_bits(pooling.identity, pooling.dtype, false))
      .uniform("u_count_padding", count_padding);
  return launch;
}

Packed sum_in_tree(Workspace& workspace, Launch& launch, const Shape& shape, Role role,
                   const Launch::LoopSizes& loops) {
  return launch.fold_in_tree({shape}, role, loops, [&](const Packed& a, const Packed& b) {
    return Elementwise(workspace, "x + y", {a, b}).map(DType::float32, Role::temporary);
  });
}

Packed pool(Workspace& workspace, const Packed& x, const Window& window, const Pooling& pooling,
            Role role, bool count_padding = false, const Packed& extremes = {}) {
  const Settings& settings = workspace.settings();
  if (x.storage && pooling.dtype == DType::float32 &&
      window.taps() <= std::min(small_window, settings.loop_budget)) {
    workspace.paths().took("pool.small");
    return pool_launch(workspace, "pool_small", x, window, pooling, count_padding)
        .tiled(workspace.line_tile(plan_line(false, settings)))
        .run({window.output().nhwc()}, role, window.taps());
  }
  const bool adds = pooling.step == average.step;
  const auto is_whole = [](const Slide& slide) {
    return slide.outputs == 1 && slide.source(0, 0) == 0 && slide.taps == slide.size &&
           slide.dilation == 1;
  };
  // A pass of a loop has one invocation for each result, while a reduction has many.
  constexpr std::int64_t most_passes = 64;
  if (adds && window.taps() > most_passes * settings.loop_budget && is_whole(window.rows) &&
      is_whole(window.columns))
    return mean(workspace, x, resolve_axes(Dims{1, 2}, 4), role);

  const auto taps_inside = [](const Slide& slide) {
    return std::min(slide.taps, ceil_div(slide.size, slide.dilation));
  };
  workspace.paths().took("pool.forward");
  Launch launch = pool_launch(workspace, "pool", x, window, pooling, count_padding);
  launch.define("ADDS", adds ? "1" : "0").input("extremes", extremes);
  const Launch::LoopSizes loops{taps_inside(window.rows), taps_inside(window.columns), 1};
  return adds ? sum_in_tree(workspace, launch, window.output().nhwc(), role, loops)
              : launch.fold({window.output().nhwc(), pooling.dtype}, role, loops);
}

/// The tap of each first maximum, as [N, OH, OW, C].
Packed first_maxima(Workspace& workspace, const Packed& image, const Window& window) {
  const Packed x = to_nhwc(workspace, image, window.image.layout);
  return pool(workspace, x, window, first_match, Role::result, false,
              pool(workspace, x, window, largest, Role::temporary));
}

template <class Options>
auto forward(const Pooling& pooling) {
  return [=](Workspace& workspace, const Args& args) {
    const auto& options = args.options<Options>();
    const Window window(args[0].shape, options.window, options);
    const Packed x = to_nhwc(workspace, args[0], options.layout);
    return from_nhwc(workspace,
                     pool(workspace, x, window, pooling, Role::result, counts_padding(options)),
                     window.output());
  };
}

Packed max_pool_positions(Workspace& workspace, const Args& args) {
  const auto& options = args.options<PoolOptions>();
  const Window window(args[0].shape, options.window, options);
  return from_nhwc(workspace, first_maxima(workspace, args[0], window), window.output());
}

Packed backward(Workspace& workspace, Launch& launch, const Packed& dy, const Window& window) {
  workspace.paths().took("pool.backward");
  if (window.taps() > small_window) launch.define("COMPENSATES", "1");
  launch.input("dy", to_nhwc(workspace, dy, window.image.layout));
  return from_nhwc(
      workspace,
      sum_in_tree(workspace, launch, window.image.nhwc(), Role::result, gradient_loops(window)),
      window.image);
}

Packed max_pool_backprop(Workspace& workspace, const Args& args) {
  const auto& options = args.options<PoolOptions>();
  const Window window(args[1].shape, options.window, options);
  Launch launch = window_launch(workspace, "max_pool_gradient", window);
  return backward(workspace, launch.input("positions", first_maxima(workspace, args[1], window)),
                  args[0], window);
}

/// The input `counts` of kernels/avg_pool_gradient.glsl. It has no storage if no window is cut.
Packed counts_inside(Workspace& workspace, const Window& window) {
  const std::int64_t length = std::max(window.rows.outputs, window.columns.outputs);
  HostTensor table({{2, length}, DType::int32});
  std::span<std::int32_t> row = table.values<std::int32_t>();
  bool is_cut = false;
  for (const Slide& slide : {window.rows, window.columns}) {
    for (std::int64_t output = 0; output < slide.outputs; ++output) {
      const auto [first, end] = slide.taps_inside(output);
      row[output] = static_cast<std::int32_t>(end - first);
      is_cut |= end - first != slide.taps;
    }
    row = row.subspan(length);
  }
  return is_cut ? workspace.upload(table, Role::temporary) : Packed{{}, DType::int32};
}

Packed avg_pool_backprop(Workspace& workspace, const Args& args) {
  const auto& options = args.options<AvgPoolBackpropOptions>();
  const Window window(options.input_shape, options.window, options);
  Launch launch = window_launch(workspace, "avg_pool_gradient", window);
  const Packed counts =
      options.count_padding ? Packed{{}, DType::int32} : counts_inside(workspace, window);
  launch.input("counts", counts).uniform("u_has_counts", counts.storage != nullptr);
  return backward(workspace, launch, args[0], window);
}

}  // namespace

void add_pooling_kernels(Kernels& kernels) {
  kernels["max_pool"] = forward<PoolOptions>(largest);
  kernels["min_pool"] = forward<PoolOptions>(smallest);
  kernels["avg_pool"] = forward<AvgPoolOptions>(average);
  kernels["max_pool_positions"] = max_pool_positions;
  kernels["max_pool_backprop"] = max_pool_backprop;
  kernels["avg_pool_backprop"] = avg_pool_backprop;
}

}  // namespace lockstep::gl
