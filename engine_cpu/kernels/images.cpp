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
            std::int64_t group, std::int64_t first, std::int64_t count, float* patches) {
  const Window& window = conv.window;
  const std::int64_t channels = conv.group_inputs();
  const std::int64_t pixel_floats = window.image.channels;
  const std::int64_t depth = conv.depth();
  const bool taps_touch = conv.groups == 1 && window.columns.dilation == 1;
  for_each_run(window, first, first + count, [&](const Reach& reach, std::int64_t pixels) {
    float* patch = patches + (reach.output - first) * depth;
    if (reach.taps_inside() < window.taps()) std::fill_n(patch, pixels * depth, 0.0F);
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

void patches_of_planes(const float* image, const Window& window, std::int64_t first,
                       std::int64_t count, float* patches) {
  const std::int64_t channels = window.image.channels;
  const std::int64_t plane = window.rows.size * window.columns.size;
  const std::int64_t stride = window.columns.stride;
  for_each_run(window, first, first + count, [&](const Reach& reach, std::int64_t pixels) {
    float* column = patches + (reach.output - first);
    if (reach.taps_inside() < window.taps()) {
      for (std::int64_t term = 0; term < window.taps() * channels; ++term)
        std::fill_n(column + term * count, pixels, 0.0F);
    }
    const std::int64_t number = reach.output / (window.rows.outputs * window.columns.outputs);
    const float* planes = image + number * (channels - 1) * plane;
    reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        const float* from = planes + channel * plane + pixel;
        float* to = column + (tap * channels + channel) * count;
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < pixels; ++i) to[i] = from[i * stride];
      }
    });
  });
}

}  // namespace lockstep::cpu
