#include "engine_gl/planning/products.h"

#include "common/base/numeric.h"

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

/// Tiled kernels run in one pass.
bool tiles_apply(std::int64_t steps, const Settings& settings) {
  return steps > 0 && steps <= settings.loop_budget;
}

bool tiles_pay(double results, std::int64_t depth, std::int64_t rows, std::int64_t columns,
               const Settings& settings) {
  const auto fills = [&](std::int64_t size, int blocks) {
    return size > blocks || settings.tile_work == 0;
  };
  // Several targets take another draw, which costs about as much as this many terms.
  const std::int64_t least_depth =
      settings.stage == Stage::fragment && settings.tile_work > 0 ? 24 : 0;
  // A tuned tile must not change the path, since another path adds in another order.
  const Tile tile = blocks_of(settings.usual_tile());
  return results * static_cast<double>(depth) >= static_cast<double>(settings.tile_work) &&
         depth >= least_depth && fills(rows, tile.rows) && fills(columns, tile.columns);
}

bool applies(ConvPath path, const ConvGeometry& conv, const Settings& settings) {
  switch (path) {
    case ConvPath::pointwise: return conv.is_pointwise();
    case ConvPath::pointwise_odd: return conv.is_pointwise() && conv.window.image.width % 2 == 1;
    case ConvPath::im2col:
      return conv.groups == 1 && conv.depth() > 0 && patches_fit(conv, settings.max_texels());
    case ConvPath::tiled:
      return conv.groups == 1 && conv.window.image.nhwc().elements() > 0 &&
             tiles_apply(tiled_conv_steps(conv), settings);
    case ConvPath::depthwise:
      return conv.is_channelwise() && conv.window.taps() <= settings.loop_budget &&
             conv.window.image.nhwc().elements() > 0;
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
  if (wanted && vector_applies(matmul, settings)) return MatmulPath::vector;
  const auto results = static_cast<double>(matmul.product().elements());
  const bool tiled = settings.matmul_path == MatmulPath::automatic
                         ? tiles_pay(results, matmul.k, matmul.m, matmul.n, settings)
                         : settings.matmul_path == MatmulPath::tiled;
  return tiled && tiles_apply(ceil_div(matmul.k, 2), settings) ? MatmulPath::tiled
                                                               : MatmulPath::packed;
}

Shape partial_sums_shape(const MatmulGeometry& matmul, const Settings& settings) {
  return {matmul.batch.elements(), windows_of(matmul, settings), matmul.m, matmul.n};
}

// A strip fetches the vector once, and has a CPU wait for several lines of the matrix at a time.
std::optional<Tile> vector_strip(const MatmulGeometry& matmul, const Settings& settings) {
  constexpr int blocks = 4;
  const bool pays = matmul.m * matmul.n >= 16 * blocks &&
                    matmul.product().elements() >= settings.tile_work / matmul.k;
  if (settings.device.hardware || settings.drawing.stage == Stage::fragment ||
      !(pays || settings.tile_work == 0))
    return std::nullopt;
  return matmul.m == 1 ? Tile{1, blocks} : Tile{blocks, 1};
}

// That halves the product, at the price of a repack on each side.
bool lays_column_flat(const ConvGeometry& conv, const Settings& settings) {
  const Window& window = conv.window;
  const auto results = static_cast<double>(conv.result().nhwc().elements());
  const Slide& across = window.columns;
  return across.size == 1 && across.taps == 1 && across.outputs == 1 && window.rows.outputs > 1 &&
         (conv.depth() >= 64 || settings.tile_work == 0) &&
         results * static_cast<double>(conv.depth()) >= static_cast<double>(settings.tile_work);
}

ConvPath plan_conv(const ConvGeometry& conv, const Settings& settings) {
  if (applies(settings.conv_path, conv, settings)) return settings.conv_path;
  if (applies(ConvPath::pointwise_odd, conv, settings)) return ConvPath::pointwise_odd;
  if (applies(ConvPath::pointwise, conv, settings)) return ConvPath::pointwise;
  if (applies(ConvPath::depthwise, conv, settings)) return ConvPath::depthwise;
  const auto results = static_cast<double>(conv.result().nhwc().elements());
  if (applies(ConvPath::tiled, conv, settings) &&
      tiles_pay(results, conv.depth(), conv.window.columns.outputs, conv.outputs, settings))
    return ConvPath::tiled;
  return patches_pay(conv, settings) ? ConvPath::im2col : ConvPath::direct;
}

bool gradient_uses_patches(const ConvGeometry& conv, const Settings& settings) {
  if (settings.conv_path == ConvPath::im2col) return applies(ConvPath::im2col, conv, settings);
  return settings.conv_path != ConvPath::direct && patches_pay(conv, settings);
}

// Planes take twice the fetches, and each tile across the outputs fetches them again.
bool reads_planes(const ConvGeometry& conv, const Settings& settings) {
  return conv.outputs <= 16 && !lays_column_flat(conv, settings) &&
         plan_conv(conv, settings) == ConvPath::tiled;
}

ProductTile plan_tile(const Shape& product, std::int64_t depth, bool reads_halves,
                      const Settings& settings) {
  const ProductTile chosen = settings.drawing.product_tile;
  if (settings.drawing.stage == Stage::fragment) return chosen;
  if (chosen != ProductTile::automatic)
    return std::min(chosen, settings.largest(chosen, reads_halves));
  // Twice the rows save about a seventh of the time, and take twice as long to compile.
  const bool is_large = product[-2] >= 128 && product.elements() >= (1 << 27) / depth;
  return settings.is_llvmpipe && is_large ? ProductTile::t16x8 : settings.usual_tile(reads_halves);
}

// On llvmpipe, a store from a compute shader costs as much as four fetches. A longer line repays
// that only where its pixels share their weights too.
LineTile plan_line(bool has_weights, const Settings& settings) {
  if (settings.drawing.line_tile != LineTile::automatic) return settings.drawing.line_tile;
  const bool pays = settings.computes_single_blocks() || (has_weights && settings.is_llvmpipe);
  return pays ? LineTile::t4x2 : LineTile::t2x2;
}

// Down the columns of a wide matrix, a CPU misses its caches at every step.
bool reads_panels(const MatmulGeometry& matmul, const Settings& settings) {
  const std::int64_t panels = ceil_div(matmul.n, settings.panel_columns);
  const bool pays = matmul.m >= 32 && 2 * matmul.k * matmul.n >= settings.tile_work;
  return !settings.device.hardware && panels > 1 && (pays || settings.tile_work == 0) &&
         fits(static_cast<double>(matmul.batch_b.elements() * panels), matmul.k,
              settings.panel_columns, settings.max_texels());
}

// llvmpipe loads, masks and stores each sum in every turn, and a GPU waits for its fetches. Two
// steps take longer to compile.
int steps_in_turn(std::int64_t depth, const Settings& settings) {
  return settings.has_spare_registers && depth >= 32 ? 2 : 1;
}

// With few channels, the longer program costs more than the fetches.
bool takes_three_taps(const ConvGeometry& conv, const Settings& settings) {
  return settings.has_spare_registers && conv.window.columns.taps == 3 &&
         (conv.group_inputs() >= 8 || settings.tile_work == 0);
}

std::int64_t tiled_conv_steps(const ConvGeometry& conv) {
  return conv.window.taps() * ceil_div(conv.group_inputs(), 2);
}

Shape patches_shape(const ConvGeometry& conv) { return conv.window.output(conv.depth()).nhwc(); }

}  // namespace lockstep::gl
