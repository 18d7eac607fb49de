#include "common/ops/resize.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/ops/families.h"
#include "common/ops/window.h"

namespace lockstep {
namespace {

TensorSpec infer_resize(const OperandSpecs& operands, const ResizeOptions& options) {
  const Image image(operands[0]->shape, Layout::nhwc);
  require(!options.align_corners || !options.half_pixel_centers,
          "align_corners and half_pixel_centers exclude each other");
  require(std::ranges::min(options.size) > 0, "the new height and width must be at least 1");
  require(image.height > 0 && image.width > 0, "the image has no pixel to take");
  return {image.resized(options.size[0], options.size[1], image.channels).shape()};
}

}  // namespace

std::vector<Sample> resize_samples(std::int64_t from, std::int64_t to, const ResizeOptions& options,
                                   Resampling resampling) {
  const std::int64_t corner = options.align_corners && to > 1 ? 1 : 0;
  const bool nearest = resampling == Resampling::nearest;
  // Positions are counted in units of 1 / `unit` of a source pixel.
  const std::int64_t unit = 2 * (to - corner);
  std::int64_t start = 0;
  if (options.half_pixel_centers) start = nearest ? from : from - to;
  if (options.align_corners && nearest) start = unit / 2;

  std::vector<Sample> samples(to);
  for (std::int64_t i = 0; i < to; ++i) {
    const std::int64_t position =
        std::clamp<std::int64_t>(start + 2 * i * (from - corner), 0, (from - 1) * unit);
    samples[i].source = static_cast<std::int32_t>(position / unit);
    if (nearest) continue;
    samples[i].weight =
        static_cast<float>(static_cast<double>(position % unit) / static_cast<double>(unit));
  }
  return samples;
}

void add_resize_ops(OpTable& table) {
  table.add<ResizeOptions>("resize_bilinear", "Resizes [N, H, W, C], mixing four pixels", {{"x"}},
                           floats(), infer_resize);
  table.add<ResizeOptions>("resize_nearest", "Resizes [N, H, W, C], copying pixels", {{"x"}},
                           floats(), infer_resize);
}

}  // namespace lockstep
