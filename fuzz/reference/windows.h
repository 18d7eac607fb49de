#pragma once

#include "common/ops/window.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// The existing tensor as an image if it can be one, or else a new image, in either layout.
inline Image draw_image(ShapeRng& draw) {
  const Layout layout = draw.channels_first() ? Layout::nchw : Layout::nhwc;
  if (const auto existing = draw.existing(3, 4)) return {existing->shape, layout};
  Image image(draw.chance(0.3) ? Shape{1, 1, 1} : Shape{1, 1, 1, 1}, layout);
  if (image.rank == 4 && draw.chance(0.4)) image.batch = draw.batch();
  if (draw.is_real() && draw.coin()) {
    image.height = image.width = draw.pick({7, 8, 14, 16, 28, 32, 56, 112, 224});
    image.channels = draw.size();
  } else if (draw.chance(0.15)) {
    image.height = draw.positive(3);
    image.width = draw.positive(3);
    image.channels = draw.positive(2);
    *draw.pick({&image.channels, &image.channels, &image.width, &image.height}) = draw.edge();
  } else {
    image.height = draw.size();
    image.width = draw.size();
    image.channels = draw.size();
  }
  return image;
}

/// Fills in the members of `window_fields`, and returns a window size that fits the padded image.
Pair draw_window(ShapeRng& draw, const Image& image, auto& options) {
  options.layout = image.layout;
  if (draw.is_real() && std::min(image.height, image.width) >= 3 && draw.coin()) {
    options.padding = draw.pick({Padding::same(), Padding::valid(), Padding(1)});
    if (draw.chance(0.25)) options.strides = {2, 2};
    return {3, 3};
  }
  options.padding.automatic = draw.chance(0.35);
  const bool explicit_border = !options.padding.automatic && draw.chance(0.45);
  Pair taps{};
  for (const int axis : {0, 1}) {
    std::int64_t& before = options.padding.cells.at(2 * axis);
    std::int64_t& after = options.padding.cells.at(2 * axis + 1);
    if (explicit_border) before = draw.between(0, 3);
    if (explicit_border) after = draw.between(0, 3);
    std::int64_t room = (axis == 0 ? image.height : image.width) + before + after;
    if (options.padding.automatic) room += 4;
    if (room == 0) room = after = 1;

    if (draw.chance(0.35)) options.strides.at(axis) = draw.between(2, 3);
    if (draw.chance(0.25)) options.dilations.at(axis) = draw.between(2, 3);
    const std::int64_t most = (room - 1) / options.dilations.at(axis) + 1;
    taps.at(axis) = draw.chance(0.05) ? most : draw.positive(std::min<std::int64_t>(most, 5));
  }
  return taps;
}

}  // namespace lockstep::fuzz
