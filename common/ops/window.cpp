#include "common/ops/window.h"

#include <algorithm>

#include "common/base/numeric.h"
#include "common/base/text.h"

namespace lockstep {
namespace {

Slide slide_along(int axis, std::int64_t size, std::int64_t taps, std::int64_t stride,
                  std::int64_t dilation, const Padding& padding) {
  const char* extent = axis == 0 ? "height" : "width";
  std::int64_t before = padding.cells.at(2 * axis);
  std::int64_t after = padding.cells.at(2 * axis + 1);
  require(taps > 0, "the window's {} is {}; it must be at least 1", extent, taps);
  require(stride > 0, "a stride is {}; it must be at least 1", stride);
  require(dilation > 0, "a dilation is {}; it must be at least 1", dilation);
  require(before >= 0 && after >= 0, "the padding is negative");
  require(std::max({taps, stride, dilation, before, after}) <= Shape::max_size,
          "a window, stride, dilation or padding is above {}", Shape::max_size);

  const std::int64_t span = (taps - 1) * dilation + 1;
  if (padding.automatic) {
    const std::int64_t needed = (ceil_div(size, stride) - 1) * stride + span;
    const std::int64_t border = size == 0 ? 0 : std::max<std::int64_t>(needed - size, 0);
    before = border / 2;
    after = border - before;
  }
  const std::int64_t padded = before + size + after;
  require(padded <= Shape::max_size, "the padded {} is above {}", extent, Shape::max_size);
  if (padding.automatic && size == 0) return {size, taps, stride, dilation, 0, 0};
  require(span <= padded, "the window's {} of {} is larger than the padded image's {}", extent,
          span, padded);
  return {size, taps, stride, dilation, before, (padded - span) / stride + 1};
}

}  // namespace

Padding Codec<Padding>::decode(const Value& value) {
  if (value.is<std::string>())
    return index_of_name(value, {"valid", "same"}) == 0 ? Padding::valid() : Padding::same();
  const auto [top, bottom, left, right] = Codec<decltype(Padding::cells)>::decode(value);
  return {top, bottom, left, right};
}

Value Codec<Padding>::encode(const Padding& padding) {
  if (padding.automatic) return "same";
  return padding.cells == Padding::valid().cells ? "valid" : Value::list_of(padding.cells);
}

Image::Image(const Shape& shape, Layout order) : layout(order), rank(shape.rank()) {
  require(rank == 3 || rank == 4, "an image has rank 3 or 4, not {}", rank);
  const bool channels_first = layout == Layout::nchw;
  batch = rank == 4 ? shape[0] : 1;
  height = shape[channels_first ? -2 : -3];
  width = shape[channels_first ? -1 : -2];
  channels = shape[channels_first ? -3 : -1];
}

Image Image::resized(std::int64_t new_height, std::int64_t new_width,
                     std::int64_t new_channels) const {
  Image other = *this;
  other.height = new_height;
  other.width = new_width;
  other.channels = new_channels;
  return other;
}

Shape Image::shape() const {
  const Shape full = layout == Layout::nhwc ? nhwc() : Shape{batch, channels, height, width};
  return std::span(full.end() - rank, full.end());
}

void require_gradient_of(const Shape& dy, const Image& result) {
  require(dy == result.shape(), "dy is {}, but the forward result is {}", to_string(dy),
          to_string(result.shape()));
}

Pair Slide::taps_at_border(std::int64_t output) const {
  const auto taps_before = [&](std::int64_t position) {
    const std::int64_t distance = std::max<std::int64_t>(position - source(output, 0), 0);
    return std::min(ceil_div(distance, dilation), taps);
  };
  return {taps_before(0), taps_before(size)};
}

Window::Window(const Image& source, Pair size, Pair strides, Pair dilations, const Padding& padding)
    : image(source),
      rows(slide_along(0, source.height, size[0], strides[0], dilations[0], padding)),
      columns(slide_along(1, source.width, size[1], strides[1], dilations[1], padding)) {}

}  // namespace lockstep
