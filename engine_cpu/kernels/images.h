#pragma once

// Image kernels are written for [N, H, W, C]; other layouts are converted around them.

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

/// Calls `visit(tap, pixel)` for each tap of an output pixel that lies inside the image. Taps and
/// pixels are flat row-major indices, the pixels over [N, H, W].
void for_each_tap(const Window& window, std::int64_t output, auto visit) {
  const Slide& rows = window.rows;
  const Slide& columns = window.columns;
  const std::int64_t column = output % columns.outputs;
  const std::int64_t row = output / columns.outputs % rows.outputs;
  const std::int64_t image = output / columns.outputs / rows.outputs;
  const auto [first_row, end_row] = rows.taps_inside(row);
  const auto [first_column, end_column] = columns.taps_inside(column);
  for (std::int64_t i = first_row; i < end_row; ++i) {
    const std::int64_t line = (image * rows.size + rows.source(row, i)) * columns.size;
    for (std::int64_t j = first_column; j < end_column; ++j) {
      visit(i * columns.taps + j, line + columns.source(column, j));
    }
  }
}

}  // namespace lockstep::cpu
