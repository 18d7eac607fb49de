#include "engine_cpu/kernels/images.h"

namespace lockstep::cpu {

void sweep_pixels(const Routines& routines, const Window& window, Sweep sweep, std::int64_t first,
                  std::int64_t end, bool counts_padding) {
  const Sweep start = sweep;
  const std::int64_t channels = sweep.channels = window.image.channels;
  sweep.pixel_step = window.columns.stride * channels;
  sweep.column_step = window.columns.dilation * channels;
  sweep.row_step = window.rows.dilation * window.columns.size * channels;
  sweep.weight_row_step = window.columns.taps * channels;
  for_each_run(window, first, end, [&](const Reach& reach, std::int64_t count) {
    const std::int64_t taps = reach.taps_inside();
    sweep.rows = taps == 0 ? 0 : reach.rows[1] - reach.rows[0];
    sweep.columns = reach.columns[1] - reach.columns[0];
    sweep.pixels = count;
    sweep.y = start.y + reach.output * channels;
    sweep.divisor =
        static_cast<float>(counts_padding ? window.taps() : std::max<std::int64_t>(taps, 1));
    if (taps > 0) sweep.x = start.x + reach.first_pixel() * channels;
    if (taps > 0 && start.weights != nullptr)
      sweep.weights =
          start.weights + reach.rows[0] * sweep.weight_row_step + reach.columns[0] * channels;
    routines.sweep(sweep);
  });
}

void im2col(const Routines& routines, const float* image, const ConvGeometry& conv,
            std::int64_t group, std::int64_t first, std::int64_t count, float* patches,
            float border) {
  const Window& window = conv.window;
  const std::int64_t channels = conv.group_inputs();
  const std::int64_t pixel_floats = window.image.channels;
  const std::int64_t depth = conv.depth();
  const bool taps_touch = conv.groups == 1 && window.columns.dilation == 1;
  for_each_run(window, first, first + count, [&](const Reach& reach, std::int64_t pixels) {
    float* patch = patches + (reach.output - first) * depth;
    if (reach.taps_inside() < window.taps()) std::fill_n(patch, pixels * depth, border);
    const auto [left, right] = reach.columns;
    const std::int64_t together = taps_touch ? right - left : 1;
    for (std::int64_t i = reach.rows[0]; i < reach.rows[1]; ++i) {
      for (std::int64_t j = left; j < right; j += together) {
        const std::int64_t pixel = reach.origin + i * window.rows.dilation * window.columns.size +
                                   j * window.columns.dilation;
        routines.copy(
            {image + pixel * pixel_floats + group * channels, window.columns.stride * pixel_floats,
             patch + (i * window.columns.taps + j) * channels, depth, pixels, together * channels});
      }
    }
  });
}

}  // namespace lockstep::cpu
