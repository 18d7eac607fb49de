#pragma once

// The reference's own images and sliding windows.

#include <lockstep/options.h>

#include <lockstep/operand.h>

namespace lockstep::fuzz {

/// Coordinates in an image, or its sizes.
struct Pixel {
  std::int64_t n;
  std::int64_t h;
  std::int64_t w;
  std::int64_t c;
};

/// Converts between Pixel and the order and rank that a step uses.
struct ImageOrder {
  /// `batch` is what n is when the rank is 3: 0 for coordinates, 1 for sizes.
  Pixel pixel(const Index& index, std::int64_t batch = 0) const {
    const std::int64_t n = rank == 4 ? index[0] : batch;
    if (layout == Layout::nchw) return {n, index[-2], index[-1], index[-3]};
    return {n, index[-3], index[-2], index[-1]};
  }

  Index index(const Pixel& at) const {
    const Index full =
        layout == Layout::nchw ? Index{at.n, at.c, at.h, at.w} : Index{at.n, at.h, at.w, at.c};
    return full.part(4 - rank, 4);
  }

  /// The row-major position of a pixel in an image of those sizes.
  std::int64_t place_of(const Pixel& at, const Pixel& sizes) const {
    if (layout == Layout::nchw) return ((at.n * sizes.c + at.c) * sizes.h + at.h) * sizes.w + at.w;
    return ((at.n * sizes.h + at.h) * sizes.w + at.w) * sizes.c + at.c;
  }

  Layout layout;
  int rank;
};

class Sliding {
 public:
  /// `options` is any struct with `window_fields`.
  Sliding(const Index& image_sizes, Pair window, const auto& options)
      : order{options.layout, image_sizes.rank()},
        image(order.pixel(image_sizes, 1)),
        taps(window),
        strides_(options.strides),
        dilations_(options.dilations) {
    for (const int axis : {0, 1}) {
      const std::int64_t size = axis == 0 ? image.h : image.w;
      const std::int64_t reach = dilations_.at(axis) * (taps.at(axis) - 1);
      std::int64_t& count = outputs_.at(axis);
      if (options.padding.automatic) {
        while (count * strides_.at(axis) < size) ++count;
        before_.at(axis) =
            std::max<std::int64_t>((count - 1) * strides_.at(axis) + reach + 1 - size, 0) / 2;
      } else {
        before_.at(axis) = options.padding.cells.at(2 * axis);
        const std::int64_t padded =
            before_.at(axis) + size + options.padding.cells.at(2 * axis + 1);
        while (count * strides_.at(axis) + reach < padded) ++count;
      }
    }
  }

  Index output_sizes(std::int64_t channels) const {
    return order.index({image.n, outputs_[0], outputs_[1], channels});
  }

  /// The pixel under tap (i, j) of `output`, on the same channel, unless it is in the border.
  std::optional<Pixel> source(const Pixel& output, std::int64_t i, std::int64_t j) const {
    const std::int64_t h = output.h * strides_[0] - before_[0] + i * dilations_[0];
    const std::int64_t w = output.w * strides_[1] - before_[1] + j * dilations_[1];
    if (h < 0 || h >= image.h || w < 0 || w >= image.w) return std::nullopt;
    return Pixel{output.n, h, w, output.c};
  }

  /// The output whose tap (i, j) lies on `pixel`, if there is one.
  std::optional<Pixel> reader(const Pixel& pixel, std::int64_t i, std::int64_t j) const {
    const Pixel output{pixel.n, (pixel.h + before_[0] - i * dilations_[0]) / strides_[0],
                       (pixel.w + before_[1] - j * dilations_[1]) / strides_[1], pixel.c};
    if (output.h < 0 || output.h >= outputs_[0] || output.w < 0 || output.w >= outputs_[1])
      return std::nullopt;
    const std::optional<Pixel> under = source(output, i, j);
    return under && under->h == pixel.h && under->w == pixel.w ? std::optional(output)
                                                               : std::nullopt;
  }

  std::int64_t place_of(const Pixel& pixel) const { return order.place_of(pixel, image); }

  void for_each_tap(auto visit) const {
    for (std::int64_t i = 0; i < taps[0]; ++i) {
      for (std::int64_t j = 0; j < taps[1]; ++j) visit(i, j);
    }
  }

  ImageOrder order;
  Pixel image;
  Pair taps;

 private:
  Pair strides_;
  Pair dilations_;
  Pair before_{};
  Pair outputs_{};
};

}  // namespace lockstep::fuzz
