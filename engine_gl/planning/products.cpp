#include "engine_gl/planning/products.h"

#include "common/numeric.h"

namespace lockstep::gl {
namespace {

/// In doubles, since a temporary that does not fit may not even be a valid shape.
bool fits(double matrices, std::int64_t rows, std::int64_t columns, std::int64_t max_texels) {
  return matrices * static_cast<double>(ceil_div(rows, 2)) *
             static_cast<double>(ceil_div(columns, 2)) <=
         static_cast<double>(max_texels);
}

std::int64_t windows_of(const MatmulGeometry& matmul, const Settings& settings) {
  return ceil_div(matmul.k, 2 * settings.reduce_window);
}

bool vector_applies(const MatmulGeometry& matmul, const Settings& settings) {
  const double partials = static_cast<double>(matmul.batch.elements()) *
                          static_cast<double>(windows_of(matmul, settings));
  return (matmul.m == 1 || matmul.n == 1) && matmul.k > 0 &&
         fits(partials, matmul.m, matmul.n, settings.max_texels());
}

bool patches_fit(const ConvGeometry& conv, std::int64_t max_texels) {
  const Image result = conv.result();
  return fits(static_cast<double>(result.batch * result.height), result.width, conv.depth(),
              max_texels);
}

bool applies(ConvPath path, const ConvGeometry& conv, const Settings& settings) {
  switch (path) {
    case ConvPath::pointwise: return conv.is_pointwise();
    case ConvPath::pointwise_odd: return conv.is_pointwise() && conv.window.image.width % 2 == 1;
    case ConvPath::im2col:
      return conv.groups == 1 && conv.depth() > 0 && patches_fit(conv, settings.max_texels());
    default: return path == ConvPath::direct;
  }
}

/// Gathering the patches costs about what a direct kernel spends on one block of channels, so it
/// pays from the second block on, as long as they take no more than 64 MB.
bool patches_pay(const ConvGeometry& conv, const Settings& settings) {
  return conv.outputs > 2 && patches_fit(conv, std::int64_t{1} << 22) &&
         applies(ConvPath::im2col, conv, settings);
}

}  // namespace

MatmulPath plan_matmul(const MatmulGeometry& matmul, const Settings& settings) {
  // With a vector operand there are few invocations, and each would walk all of a long K alone.
  const bool wanted = settings.matmul_path == MatmulPath::automatic
                          ? matmul.k > settings.matmul_threshold
                          : settings.matmul_path == MatmulPath::vector;
  return wanted && vector_applies(matmul, settings) ? MatmulPath::vector : MatmulPath::packed;
}

Shape partial_sums_shape(const MatmulGeometry& matmul, const Settings& settings) {
  return {matmul.batch.elements(), windows_of(matmul, settings), matmul.m, matmul.n};
}

ConvPath plan_conv(const ConvGeometry& conv, const Settings& settings) {
  if (applies(settings.conv_path, conv, settings)) return settings.conv_path;
  if (applies(ConvPath::pointwise_odd, conv, settings)) return ConvPath::pointwise_odd;
  if (applies(ConvPath::pointwise, conv, settings)) return ConvPath::pointwise;
  return patches_pay(conv, settings) ? ConvPath::im2col : ConvPath::direct;
}

bool gradient_uses_patches(const ConvGeometry& conv, const Settings& settings) {
  if (settings.conv_path == ConvPath::im2col) return applies(ConvPath::im2col, conv, settings);
  return settings.conv_path != ConvPath::direct && patches_pay(conv, settings);
}

Shape patches_shape(const ConvGeometry& conv) { return conv.window.output(conv.depth()).nhwc(); }

}  // namespace lockstep::gl
