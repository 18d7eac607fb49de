#pragma once

#include "engine_cpu/kernels/images.h"

namespace lockstep::cpu {

/// The windows along a line of a convolution's result, as the left operand of a product. They are
/// read where they lie. With a border, that is in a copy of the few lines that they cover, which is
/// several times smaller than their patches.
class Lines {
 public:
  /// Whether that is faster than patches. Each line reads all of the filter, for only a few rows.
  static bool suit(const ConvGeometry& conv);

  /// Each of `shares` threads will ask for up to `pixels` at a time.
  Lines(Workspace& workspace, const Array& image, Layout layout, const Window& window, int shares,
        std::int64_t pixels);

  /// For a task: the product, as yet with only its left operand, for output pixels of one line.
  Product under(std::int64_t first, std::int64_t count, int share, float border) const;

 private:
  /// In floats, to the next of each.
  struct Steps {
    std::int64_t line;
    std::int64_t pixel;
    std::int64_t channel;
  };

  void copy(const float* image, std::int64_t row, std::int64_t column, std::int64_t count,
            float border, float* into) const;

  const Routines* routines_;
  Array image_;
  Window window_;
  /// 1 in `nhwc`.
  std::int64_t planes_;
  Steps in_image_;
  /// Where the windows are read: in the image, or in a copy that has a line for each row of taps.
  Steps in_source_;
  /// Without elements if there is no border.
  Array copies_;
  std::vector<std::int64_t> places_;
};

}  // namespace lockstep::cpu
