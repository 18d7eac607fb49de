#pragma once

// Image kernels are written for [N, H, W, C]; other layouts are converted around them.

#include "common/base/numeric.h"
#include "common/ops/convolution.h"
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
  /// The pixel under the first of those. There must be one.
  std::int64_t first_pixel() const {
    return origin + rows[0] * window.rows.dilation * window.columns.size +
           columns[0] * window.columns.dilation;
  }
  std::int64_t taps_inside() const { return (rows[1] - rows[0]) * (columns[1] - columns[0]); }

  const Window& window;
  std::int64_t output;
  /// Its place in its line.
  std::int64_t column;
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
      visit(Reach{window, output++, column, start + columns.source(column, 0), row_taps,
                  columns.taps_inside(column)});
    }
  }
}

void for_each_window(const Window& window, auto visit) {
  for_each_window(window, 0, window.output_pixels(), visit);
}

/// Calls `visit(reach, count)` for each run of output pixels in a line whose windows have the same
/// taps inside the image. The Reach is that of the first.
void for_each_run(const Window& window, std::int64_t first, std::int64_t end, auto visit) {
  const Slide& columns = window.columns;
  // After the last window that ends inside the line.
  const std::int64_t inner_end =
      std::min((columns.size - 1 - columns.source(0, columns.taps - 1)) / columns.stride + 1,
               columns.outputs);
  for (std::int64_t count = 0; first < end; first += count) {
    for_each_window(window, first, first + 1, [&](const Reach& reach) {
      const bool is_inside = reach.columns == Pair{0, columns.taps};
      count = is_inside ? std::min(inner_end - reach.column, end - first) : 1;
      visit(reach, count);
    });
  }
}

/// For a task: folds each channel of these output pixels. `sweep` has `x`, `y` and `weights` at the
/// starts of their arrays.
void sweep_pixels(const Routines& routines, const Window& window, Sweep sweep, std::int64_t first,
                  std::int64_t end, bool counts_padding = false);

/// For a task: writes a row [KH, KW, C / groups] for each of `count` output pixels.
void im2col(const Routines& routines, const float* image, const ConvGeometry& conv,
            std::int64_t group, std::int64_t first, std::int64_t count, float* patches,
            float border = 0);

}  // namespace lockstep::cpu
