#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <lockstep/model_inputs.h>

#include "common/base/files.h"

namespace lockstep {
namespace {

constexpr std::int64_t max_pixels = 1 << 26;

/// Pixel by pixel, row by row.
struct Picture {
  int height = 0;
  int width = 0;
  std::vector<float> values;
};

Picture decode_picture(std::string_view bytes, int channels) {
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  Picture read;
  require((bytes.starts_with("\x89PNG") || bytes.starts_with("\xff\xd8")) &&
              stbi_info_from_memory(data, size, &read.width, &read.height, nullptr) != 0,
          "this is not a PNG or JPEG picture");
  const std::int64_t pixels = std::int64_t{read.height} * read.width;
  require(pixels <= max_pixels, "it has over 2^26 pixels, which is the limit");
  const std::unique_ptr<stbi_uc, void (*)(void*)> values(
      stbi_load_from_memory(data, size, &read.width, &read.height, nullptr, channels),
      stbi_image_free);
  require(values != nullptr, "the picture is damaged, or of a kind that cannot be read");
  read.values.assign(values.get(), values.get() + pixels * channels);
  return read;
}

Picture stretched(const Picture& from, const Pair& size, int channels) {
  require(size[0] > 0 && size[1] > 0 && size[0] <= max_pixels / size[1],
          "a picture's size must be from 1 to 2^26 pixels");
  if (size == Pair{from.height, from.width}) return from;
  Picture to{static_cast<int>(size[0]), static_cast<int>(size[1]),
             std::vector<float>(size[0] * size[1] * channels)};
  if (stbir_resize_float_generic(from.values.data(), from.width, from.height, 0, to.values.data(),
                                 to.width, to.height, 0, channels, STBIR_ALPHA_CHANNEL_NONE, 0,
                                 STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR,
                                 nullptr) == 0)
    throw std::bad_alloc();
  return to;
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
  Picture picture = decode_file(
      path, [&](std::string_view bytes) { return decode_picture(bytes, channels); }, INT32_MAX);
  if (options.size) picture = stretched(picture, *options.size, channels);

  const bool is_planar = options.layout == Layout::nchw;
  HostTensor tensor({is_planar ? Shape{1, channels, picture.height, picture.width}
                               : Shape{1, picture.height, picture.width, channels}});
  const std::int64_t pixels = tensor.elements() / channels;
  for (int channel = 0; channel < channels; ++channel) {
    const int source = options.bgr && channels >= 3 && channel < 3 ? 2 - channel : channel;
    const double mean = options.mean[channel % options.mean.size()];
    const double scale = options.scale[channel % options.scale.size()];
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
      tensor.set(is_planar ? channel * pixels + pixel : pixel * channels + channel,
                 (picture.values[pixel * channels + source] - mean) * scale);
    }
  }
  return tensor;
}

}  // namespace lockstep
