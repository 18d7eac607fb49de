#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep::pictures {

constexpr std::int64_t max_pixels = 1 << 26;

/// A picture's samples as its file has them: row by row, and pixel by pixel.
struct Bitmap {
  /// Makes room for the samples. Throws InvalidArgument if there are too many.
  Bitmap(std::int64_t rows, std::int64_t columns, int samples_per_pixel, int bytes_per_sample);

  std::uint8_t* row(std::int64_t y) { return &bytes[y * width * channels * sample_bytes]; }

  std::int64_t height;
  std::int64_t width;
  /// Grey or RGB, each with or without alpha.
  int channels;
  /// 1, or 2 with the high byte first.
  int sample_bytes;
  std::vector<std::uint8_t> bytes;
  /// EXIF's number, from 1 to 8, for how it has to be turned and mirrored.
  int orientation = 1;
};

/// Of a PNG or JPEG file. Throws InvalidArgument.
Bitmap decode_bitmap(std::string_view file);

}  // namespace lockstep::pictures
