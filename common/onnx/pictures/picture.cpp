#include <cmath>
#include <numeric>

#include <lockstep/model_inputs.h>

#include "common/base/files.h"
#include "common/onnx/pictures/bitmap.h"

namespace lockstep {
namespace {

using pictures::Bitmap;

/// A bitmap as a viewer shows it.
class UprightPicture {
 public:
  explicit UprightPicture(const Bitmap& bitmap)
      : bitmap_(bitmap), size_{bitmap.height, bitmap.width}, steps_{bitmap.width, 1} {
    if (bitmap.orientation > 4) {
      std::swap(size_[0], size_[1]);
      std::swap(steps_[0], steps_[1]);
    }
    const auto mirror = [&](int axis, std::initializer_list<int> orientations) {
      if (std::ranges::count(orientations, bitmap.orientation) == 0) return;
      origin_ += (size_[axis] - 1) * steps_[axis];
      steps_[axis] = -steps_[axis];
    };
    mirror(0, {3, 4, 7, 8});
    mirror(1, {2, 3, 6, 7});
  }

  const Pair& size() const { return size_; }
  int brightest() const { return bitmap_.sample_bytes == 1 ? 255 : 65535; }

  /// Adds `weight` times a row to `sums`, which has `channels` numbers for each pixel.
  void add_row(std::int64_t y, double weight, int channels, double* sums) const {
    const int bytes = bitmap_.sample_bytes;
    const int stored = bitmap_.channels;
    const bool has_colour = stored >= 3;
    const std::uint8_t* const all = bitmap_.bytes.data();
    const auto [row_step, column_step] = steps_;
    for (std::int64_t x = 0, width = size_[1]; x < width; ++x) {
      const std::uint8_t* pixel = all + (origin_ + y * row_step + x * column_step) * stored * bytes;
      const auto sample = [&](std::int64_t i) {
        return bytes == 1 ? pixel[i] : pixel[2 * i] << 8 | pixel[2 * i + 1];
      };
      if (channels == 1 && has_colour) {
        // The weights are those of BT.601, in units of 2^-16.
        const std::int64_t grey =
            (19595LL * sample(0) + 38470LL * sample(1) + 7471LL * sample(2) + 32768) >> 16;
        *sums++ += weight * static_cast<double>(grey);
        continue;
      }
      for (int i = 0; i < std::min(channels, 3); ++i)
        *sums++ += weight * sample(has_colour ? i : 0);
      if (channels == 4) *sums++ += weight * (stored % 2 == 0 ? sample(stored - 1) : brightest());
    }
  }

 private:
  const Bitmap& bitmap_;
  Pair size_;
  /// In stored pixels: those from one row and from one column to the next, and the first one.
  Pair steps_;
  std::int64_t origin_ = 0;
};

/// The source pixels along one axis that make up a pixel of the result.
struct Taps {
  std::int64_t first;
  std::vector<double> weights;
};

/// A triangle filter, which widens where the picture shrinks so that every pixel counts. This is
/// Pillow's BILINEAR.
Taps taps_for(std::int64_t position, std::int64_t from, std::int64_t to) {
  const double ratio = static_cast<double>(from) / static_cast<double>(to);
  const double radius = std::max(ratio, 1.0);
  const double centre = (static_cast<double>(position) + 0.5) * ratio - 0.5;
  Taps taps{std::max<std::int64_t>(std::llround(std::floor(centre - radius)) + 1, 0)};
  for (std::int64_t i = taps.first; i < from && static_cast<double>(i) < centre + radius; ++i)
    taps.weights.push_back(radius - std::abs(static_cast<double>(i) - centre));
  const double total = std::reduce(taps.weights.begin(), taps.weights.end());
  for (double& weight : taps.weights) weight /= total;
  return taps;
}

/// Row by row, so that the only large things in memory are the picture and the result.
HostTensor tensor_of(const UprightPicture& picture, const PictureOptions& options) {
  const int channels = options.channels;
  const auto [height, width] = options.size.value_or(picture.size());
  require(height > 0 && width > 0 && height <= pictures::max_pixels / width,
          "a picture's size must be from 1 to 2^26 pixels");
  const bool is_planar = options.layout == Layout::nchw;
  HostTensor tensor(
      {is_planar ? Shape{1, channels, height, width} : Shape{1, height, width, channels}});
  const double unit = options.keeps_range ? 1 : picture.brightest() / 255.0;

  std::vector<Taps> columns;
  columns.reserve(width);
  for (std::int64_t x = 0; x < width; ++x) columns.push_back(taps_for(x, picture.size()[1], width));
  std::vector<double> row;
  for (std::int64_t y = 0; y < height; ++y) {
    row.assign(picture.size()[1] * channels, 0);
    Taps rows = taps_for(y, picture.size()[0], height);
    for (const double weight : rows.weights)
      picture.add_row(rows.first++, weight, channels, row.data());
    for (int channel = 0; channel < channels; ++channel) {
      const int source = options.bgr && channels >= 3 && channel < 3 ? 2 - channel : channel;
      const double mean = options.mean[channel % options.mean.size()];
      const double scale = options.scale[channel % options.scale.size()];
      for (std::int64_t x = 0; x < width; ++x) {
        double sum = 0;
        for (std::int64_t i = columns[x].first; const double weight : columns[x].weights)
          sum += weight * row[i++ * channels + source];
        const std::int64_t pixel = y * width + x;
        tensor.set(is_planar ? channel * height * width + pixel : pixel * channels + channel,
                   (sum / unit - mean) * scale);
      }
    }
  }
  return tensor;
}

}  // namespace

HostTensor load_picture(const std::string& path, const PictureOptions& options) {
  const int channels = options.channels;
  require(channels == 1 || channels == 3 || channels == 4,
          "a picture has 1, 3 or 4 channels, not {}", channels);
  for (const auto* list : {&options.mean, &options.scale}) {
    require(list->size() == 1 || std::ssize(*list) == channels,
            "a picture's mean and scale are one number, or one for each of its {} channels",
            channels);
  }
  const Bitmap bitmap = decode_file(path, pictures::decode_bitmap, INT32_MAX);
  return tensor_of(UprightPicture(bitmap), options);
}

}  // namespace lockstep
