#pragma once

// Files that hold a model's inputs, beyond .npy and safetensors. Link lockstep::onnx.

#include <map>
#include <optional>

#include <lockstep/host_tensor.h>
#include <lockstep/options.h>

namespace lockstep {

/// How a picture becomes a tensor: `(pixel - mean) * scale`, of pixels from 0 to 255. Those of
/// 16 bits have a fraction.
struct PictureOptions {
  /// Height and width, to which it is stretched as by Pillow's BILINEAR.
  std::optional<Pair> size;
  /// 1 for grey, 3 for colour, 4 with alpha.
  int channels = 3;
  /// Blue first, as OpenCV has it.
  bool bgr = false;
  /// One number, or one for each channel of the result.
  std::vector<double> mean{0};
  std::vector<double> scale{1.0 / 255};
  Layout layout = Layout::nchw;
  /// Pixels of 16 bits go from 0 to 65535.
  bool keeps_range = false;
};

/// A PNG or JPEG file of up to 2^26 pixels, as a `float32` batch of one. It is turned upright
/// by its EXIF tag. Throws FileError, or InvalidArgument for a bad option.
HostTensor load_picture(const std::string& path, const PictureOptions& options = {});

/// NumPy's archive, compressed or not, of up to 2 GiB in all. Each array is read as by `load_npy`.
/// Throws FileError.
std::map<std::string, HostTensor> load_npz(const std::string& path);

}  // namespace lockstep
