// libpng and libjpeg each report an error to a function that must not return. Ours throw.

#include "common/onnx/pictures/bitmap.h"

// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <libexif/exif-data.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/base/at_exit.h"
#include "common/base/text.h"

namespace lockstep::pictures {
namespace {

constexpr std::string_view exif_signature{"Exif\0\0", 6};

[[noreturn]] void refuse(std::string_view cause) {
  throw InvalidArgument("the picture is damaged, or of a kind that cannot be read: " +
                        printable(cause));
}

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

/// `exif` starts with its signature. A viewer shows a picture as it is if the tag makes no sense.
int orientation_in(std::string_view exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()),
      exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int number = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return number >= 1 && number <= 8 ? number : 1;
}

void feed_png(png_structp png, png_bytep bytes, std::size_t size) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (size > rest.size()) refuse("the file is cut short");
  std::ranges::copy(rest.substr(0, size), bytes);
  rest.remove_prefix(size);
}

Bitmap decode_png(std::string_view file) {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp cause) { refuse(cause); },
      [](png_structp, png_const_charp /*warning*/) {});
  png_infop info = png_create_info_struct(png);
  const AtExit destroy([&] { png_destroy_read_struct(&png, &info, nullptr); });
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &file, feed_png);
  // Texts and colour profiles are compressed too, and so could take any amount of memory.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("eXIf"), 1);
  png_read_info(png, info);
  png_set_expand(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  Bitmap bitmap(png_get_image_height(png, info), png_get_image_width(png, info),
                png_get_channels(png, info), png_get_bit_depth(png, info) / 8);
  for (std::int64_t i = 0; i < passes * bitmap.height; ++i)
    png_read_row(png, bitmap.row(i % bitmap.height), nullptr);
  png_read_end(png, info);
  png_bytep exif = nullptr;
  png_uint_32 size = 0;
  if (png_get_eXIf_1(png, info, &size, &exif) != 0)
    bitmap.orientation = orientation_in(std::string(exif_signature).append(text_of(exif, size)));
  return bitmap;
}

[[noreturn]] void refuse_jpeg(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  jpeg->err->format_message(jpeg, cause.data());
  refuse(cause.data());
}

/// libjpeg only warns of missing or corrupt data, and makes up pixels for it.
void on_jpeg_message(j_common_ptr jpeg, int level) {
  constexpr std::array harmless{JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_NOT_SEQUENTIAL};
  if (level < 0 && std::ranges::count(harmless, jpeg->err->msg_code) == 0) refuse_jpeg(jpeg);
}

/// A JPEG file has its inks inverted, so that 255 is none.
void inks_to_rgb(Bitmap& bitmap) {
  std::vector<std::uint8_t>& bytes = bitmap.bytes;
  for (std::size_t i = 0; i < bytes.size() / 4 * 3; ++i)
    bytes[i] = (bytes[i / 3 * 4 + i % 3] * bytes[i / 3 * 4 + 3] + 127) / 255;
  bitmap.channels = 3;
}

Bitmap decode_jpeg(std::string_view file) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors)};
  errors.error_exit = refuse_jpeg;
  errors.emit_message = on_jpeg_message;
  const AtExit destroy([&] { jpeg_destroy_decompress(&jpeg); });
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&jpeg, TRUE);

  Bitmap bitmap(jpeg.image_height, jpeg.image_width, jpeg.num_components, 1);
  if (jpeg.out_color_space == JCS_UNKNOWN) refuse("its colours are not grey, RGB or CMYK");
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view contents = text_of(marker->data, marker->data_length);
    if (!contents.starts_with(exif_signature)) continue;
    bitmap.orientation = orientation_in(contents);
    break;
  }
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = bitmap.row(jpeg.output_scanline);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  if (jpeg.out_color_space == JCS_CMYK) inks_to_rgb(bitmap);
  return bitmap;
}

}  // namespace

Bitmap::Bitmap(std::int64_t rows, std::int64_t columns, int samples_per_pixel, int bytes_per_sample)
    : height(rows), width(columns), channels(samples_per_pixel), sample_bytes(bytes_per_sample) {
  require(height * width <= max_pixels, "it has over 2^26 pixels, which is the limit");
  bytes.resize(height * width * channels * sample_bytes);
}

Bitmap decode_bitmap(std::string_view file) {
  if (file.starts_with("\x89PNG")) return decode_png(file);
  require(file.starts_with("\xff\xd8"), "this is not a PNG or JPEG picture");
  return decode_jpeg(file);
}

}  // namespace lockstep::pictures
