#pragma once

// The geometry of a window that slides over an image. The constructors throw InvalidArgument with
// the rule that is broken.

#include <lockstep/options.h>

namespace lockstep {

/// A picture has at most these: red, green, blue and alpha.
constexpr std::int64_t picture_channels = 4;

/// An image's sizes, whatever its layout and rank.
struct Image {
  Image(const Shape& shape, Layout order);

  /// Another image of the same batch, layout and rank.
  Image resized(std::int64_t new_height, std::int64_t new_width, std::int64_t new_channels) const;
  /// In its own layout and rank.
  Shape shape() const;
  /// [N, H, W, C]
  Shape nhwc() const { return {batch, height, width, channels}; }

  std::int64_t batch = 1;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  Layout layout;
  int rank;
};

/// One axis of a sliding window. Every position that it gives fits an `int32`.
struct Slide {
  /// Where tap `tap` of output `output` lies in the image; it may be in the border.
  std::int64_t source(std::int64_t output, std::int64_t tap) const {
    return output * stride + tap * dilation - before;
  }
  /// The first tap of an output that lies inside the image, and the one after the last.
  Pair taps_inside(std::int64_t output) const {
    return source(output, 0) >= 0 && source(output, taps - 1) < size ? Pair{0, taps}
                                                                     : taps_at_border(output);
  }
  Pair taps_at_border(std::int64_t output) const;
  /// Whether each output is just the input at the same position.
  bool is_identity() const { return taps == 1 && stride == 1 && before == 0 && outputs == size; }

  std::int64_t size = 0;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t outputs = 0;
};

struct Window {
  Window(const Image& source, Pair size, Pair strides, Pair dilations, const Padding& padding);
  /// `options` is any struct with `window_fields`.
  Window(const Shape& source, Pair size, const auto& options)
      : Window({source, options.layout}, size, options.strides, options.dilations,
               options.padding) {}

  std::int64_t taps() const { return rows.taps * columns.taps; }
  std::int64_t output_pixels() const { return image.batch * rows.outputs * columns.outputs; }
  Image output() const { return output(image.channels); }
  Image output(std::int64_t channels) const {
    return image.resized(rows.outputs, columns.outputs, channels);
  }

  Image image;
  Slide rows;
  Slide columns;
};

/// Checks that `dy` has the shape of the forward op's result.
void require_gradient_of(const Shape& dy, const Image& result);

/// The permutations between the layouts, at rank 4.
inline Dims nchw_to_nhwc() { return {0, 2, 3, 1}; }
inline Dims nhwc_to_nchw() { return {0, 3, 1, 2}; }

}  // namespace lockstep
