#include "engine_cpu/kernels/lines.h"

namespace lockstep::cpu {
namespace {

/// The cells from the first tap of one output to the last tap of the last of `count`.
std::int64_t span_of(const Slide& slide, std::int64_t count) {
  return slide.source(count - 1, slide.taps - 1) - slide.source(0, 0) + 1;
}

bool has_border(const Slide& slide) {
  return slide.before > 0 || span_of(slide, slide.outputs) > slide.size;
}

}  // namespace

bool Lines::suit(const ConvGeometry& conv) {
  constexpr std::int64_t least_pixels = 4;
  constexpr std::int64_t floats_in_cache = 1 << 17;
  const Slide& columns = conv.window.columns;
  // With wide strides or dilations, most of a copy would lie under no tap.
  const bool is_dense = span_of(columns, least_pixels) <= 2 * least_pixels * columns.taps;
  return conv.groups == 1 && conv.window.image.nhwc().elements() > 0 && is_dense &&
         columns.outputs >= least_pixels && conv.depth() * conv.outputs <= floats_in_cache;
}

Lines::Lines(Workspace& workspace, const Array& image, Layout layout, const Window& window,
             int shares, std::int64_t pixels)
    : routines_(&workspace.routines),
      image_(image),
      window_(window),
      planes_(layout == Layout::nchw ? window.image.channels : 1) {
  const std::int64_t pixel_floats = window.image.channels / planes_;
  const auto steps_in = [&](std::int64_t lines, std::int64_t width) {
    return Steps{width * pixel_floats, pixel_floats, planes_ > 1 ? lines * width : 1};
  };
  const Slide& rows = window.rows;
  const Slide& columns = window.columns;
  in_image_ = in_source_ = steps_in(rows.size, columns.size);
  in_source_.line *= rows.dilation;
  if (has_border(rows) || has_border(columns)) {
    in_source_ = steps_in(rows.taps, span_of(columns, pixels));
    copies_ = workspace.allocate({{shares, planes_ * rows.taps * in_source_.line}});
  }
  for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
    const auto [i, j] = std::div(tap, columns.taps);
    for (std::int64_t channel = 0; channel < window.image.channels; ++channel)
      places_.push_back(i * in_source_.line + j * columns.dilation * pixel_floats +
                        channel * in_source_.channel);
  }
}

void Lines::copy(const float* image, std::int64_t row, std::int64_t column, std::int64_t count,
                 float border, float* into) const {
  const std::int64_t left = window_.columns.source(column, 0) * in_image_.pixel;
  const std::int64_t length = span_of(window_.columns, count) * in_image_.pixel;
  // Of each line of the copy, the image has this part.
  const std::int64_t first = std::clamp<std::int64_t>(-left, 0, length);
  const std::int64_t end = std::clamp(in_image_.line - left, first, length);
  const auto [top, bottom] = first < end ? window_.rows.taps_inside(row) : Pair{};
  for (std::int64_t plane = 0; plane < planes_; ++plane) {
    if (top < bottom) {
      routines_->copy({image + plane * in_image_.channel +
                           window_.rows.source(row, top) * in_image_.line + left + first,
                       window_.rows.dilation * in_image_.line, into + top * in_source_.line + first,
                       in_source_.line, bottom - top, end - first});
    }
    for (std::int64_t tap = 0; tap < window_.rows.taps; ++tap, into += in_source_.line) {
      const bool is_inside = tap >= top && tap < bottom;
      std::fill(into, into + (is_inside ? first : end), border);
      std::fill(into + end, into + length, border);
    }
  }
}

Product Lines::under(std::int64_t first, std::int64_t count, int share, float border) const {
  const auto [line, column] = std::div(first, window_.columns.outputs);
  const auto [number, row] = std::div(line, window_.rows.outputs);
  const float* source = data(image_) + number * planes_ * window_.rows.size * in_image_.line;
  if (copies_.storage) {
    float* own = data(copies_) + share * copies_.shape[1];
    copy(source, row, column, count, border, own);
    source = own;
  } else {
    source += window_.rows.source(row, 0) * in_image_.line +
              window_.columns.source(column, 0) * in_image_.pixel;
  }
  return {.a = {source, window_.columns.stride * in_source_.pixel},
          .places = places_.data(),
          .m = count};
}

}  // namespace lockstep::cpu
