#pragma once

// Image kernels are written for [N, H, W, C]; other layouts are converted around them.

#include "common/ops/window.h"
#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {

inline Packed to_nhwc(Workspace& workspace, const Packed& image, Layout layout) {
  const Packed batched = image.as(image.shape.padded_to(4));
  return layout == Layout::nhwc ? batched : transpose(workspace, batched, nchw_to_nhwc());
}

inline Packed from_nhwc(Workspace& workspace, const Packed& nhwc, const Image& image) {
  const bool as_is = image.layout == Layout::nhwc;
  return (as_is ? nhwc : transpose(workspace, nhwc, nhwc_to_nchw())).as(image.shape());
}

/// A launch of a body that uses lib/window.glsl.
inline Launch window_launch(Workspace& workspace, std::string_view kernel, const Window& window) {
  const Slide& rows = window.rows;
  const Slide& columns = window.columns;
  Launch launch(workspace, kernel);
  launch.uniform("u_image_size", rows.size, columns.size)
      .uniform("u_output_size", rows.outputs, columns.outputs)
      .uniform("u_taps", rows.taps, columns.taps)
      .uniform("u_strides", rows.stride, columns.stride)
      .uniform("u_dilations", rows.dilation, columns.dilation)
      .uniform("u_border", rows.before, columns.before);
  return launch;
}

/// The loops of lib/window_gradient.glsl: the most taps on each axis that can meet one pixel.
inline std::array<std::int64_t, 3> gradient_loops(const Window& window, std::int64_t inner = 1) {
  const auto taps = [](const Slide& slide) {
    return std::min(slide.taps, (slide.outputs - 1) * slide.stride / slide.dilation + 1);
  };
  return {taps(window.rows), taps(window.columns), inner};
}

}  // namespace lockstep::gl
