#pragma once

// Image kernels are written for [N, H, W, C]; other layouts are converted around them.

#include <Eigen/Core>

#include "common/ops/window.h"
#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {

inline Array to_nhwc(Workspace& workspace, const Array& image, Layout layout) {
  const Array batched = image.as(image.shape.padded_to(4));
  return layout == Layout::nhwc ? batched : transpose(workspace, batched, nchw_to_nhwc());
}

inline Array from_nhwc(Workspace& workspace, const Array& nhwc, const Image& image) {
  const bool as_is = image.layout == Layout::nhwc;
  return (as_is ? nhwc : transpose(workspace, nhwc, nhwc_to_nchw())).as(image.shape());
}

/// The window of one output pixel. Taps and pixels are flat row-major indices, the pixels over
/// [N, H, W].
struct Reach {
  /// Calls `visit(tap, pixel)` for each tap that lies inside the image.
  void for_each_tap(auto visit) const {
    const std::int64_t line_step = window.rows.dilation * window.columns.size;
    for (std::int64_t i = rows[0]; i < rows[1]; ++i) {
      for (std::int64_t j = columns[0]; j < columns[1]; ++j) {
        visit(i * window.columns.taps + j, origin + i * line_step + j * window.columns.dilation);
      }
    }
  }
  std::int64_t taps_inside() const { return (rows[1] - rows[0]) * (columns[1] - columns[0]); }

  const Window& window;
  std::int64_t output;
  /// The pixel under the first tap, even if that is in the border.
  std::int64_t origin;
  Pair rows;
  Pair columns;
};

/// Calls `visit` with the Reach of each output pixel from `first` up to `end`.
void for_each_window(const Window& window, std::int64_t first, std::int64_t end, auto visit) {
  const Slide& rows = window.rows;
  const Slide& columns = window.columns;
  for (std::int64_t output = first; output < end;) {
    const std::int64_t line = output / columns.outputs;
    const std::int64_t row = line % rows.outputs;
    const std::int64_t start =
        (line / rows.outputs * rows.size + rows.source(row, 0)) * columns.size;
    const Pair row_taps = rows.taps_inside(row);
    for (std::int64_t column = output % columns.outputs; column < columns.outputs && output < end;
         ++column) {
      visit(Reach{window, output++, start + columns.source(column, 0), row_taps,
                  columns.taps_inside(column)});
    }
  }
}

void for_each_window(const Window& window, auto visit) {
  for_each_window(window, 0, window.output_pixels(), visit);
}

/// Computes an output pixel by `combine(totals, chunk_of, tap, pixel)` for each of its taps, on a
/// chunk of channels that stays in registers. `chunk_of(image, pixel)` gives the same channels.
template <std::int64_t Chunk = channel_chunk>
void fold_channels(const Reach& reach, float* into, std::int64_t channels, float identity,
                   auto combine, std::int64_t first = 0) {
  for (; first + Chunk <= channels; first += Chunk) {
    Eigen::Array<float, Chunk, 1> totals;
    totals.setConstant(identity);
    reach.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
      const auto chunk_of = [&](const float* image, std::int64_t at) {
        return Eigen::Map<const Eigen::Array<float, Chunk, 1>>(image + at * channels + first);
      };
      combine(totals, chunk_of, tap, pixel);
    });
    Eigen::Map<Eigen::Array<float, Chunk, 1>>(into + reach.output * channels + first) = totals;
  }
  if constexpr (Chunk > 1)
    fold_channels<(Chunk > 8 ? 8 : 1)>(reach, into, channels, identity, combine, first);
}

}  // namespace lockstep::cpu
