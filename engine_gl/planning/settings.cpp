#include "engine_gl/planning/settings.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/base/text.h"

namespace lockstep {

void GlOptions::validate() const {
  const auto at_least = [](const char* name, std::int64_t value, std::int64_t low) {
    require(value >= low, "{} is {}; it must be at least {}", name, value, low);
  };
  at_least("max_texture_size", max_texture_size, 1);
  at_least("matmul_threshold", matmul_threshold, 0);
  at_least("loop_budget", loop_budget, 2);
  at_least("work_budget", work_budget, 1);
  at_least("reduce_window", reduce_window, 2);
  at_least("bake_work", bake_work, 0);
  at_least("tile_work", tile_work, 0);
  at_least("pool_bytes", pool_bytes, 0);
  require(panel_columns >= 2 && panel_columns <= 4096 &&
              std::has_single_bit(static_cast<std::uint64_t>(panel_columns)),
          "panel_columns is {}; it must be a power of two from 2 to 4096", panel_columns);
  // A kernel may loop once for each lane.
  constexpr std::int64_t max_loop_budget = 16000;
  static_assert(4 * max_loop_budget < gl::driver_loop_cap);
  require(loop_budget <= max_loop_budget, "loop_budget is {}; it must be at most {}", loop_budget,
          max_loop_budget);
}

namespace gl {

Tile blocks_of(ProductTile tile) {
  constexpr auto tiles =
      std::to_array<Tile>({{2, 1}, {2, 2}, {4, 2}, {2, 4}, {4, 4}, {8, 4}, {8, 8}});
  return tiles.at(static_cast<std::size_t>(tile) - 1);
}

Tile blocks_of(LineTile tile) { return {1 << (static_cast<int>(tile) - 1), 1}; }

GlDeviceInfo held_to(Profile profile, GlDeviceInfo device) {
  if (profile == Profile::device) return device;
  const bool minimum = profile == Profile::es3_minimum;
  device.max_texture_size = std::min<std::int64_t>(device.max_texture_size, minimum ? 2048 : 4096);
  device.max_samplers = std::min<std::int64_t>(device.max_samplers, minimum ? 16 : 24);
  device.has_compute = device.has_compute && !minimum;
  device.version += fmt::format(" (held to {})", name_of(profile));
  return device;
}

Settings::Settings(const GlOptions& options, const GlDeviceInfo& actual)
    : GlOptions(options), device(held_to(profile, actual)) {
  validate();
  // With sides of up to 2^14, the index of every element fits a GLSL int.
  const std::int64_t side =
      std::min({max_texture_size, device.max_texture_size, std::int64_t{1} << 14});
  max_texture_size = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(side)));
  reduce_window = std::min(reduce_window, loop_budget);

  if (stage == Stage::compute && !device.has_compute) {
    throw Unsupported("stage=compute needs OpenGL ES 3.1, and the device has " + device.version);
  }
  if (!device.has_compute) stage = Stage::fragment;
  // SwiftShader has the registers, but takes most of a minute to compile the longer loops.
  const bool is_swiftshader = device.renderer.find("SwiftShader") != std::string::npos;
  has_spare_registers = device.hardware ? device.renderer.starts_with("NVIDIA") : !is_swiftshader;
  has_few_registers = device.renderer.starts_with("Mali") || device.renderer.starts_with("V3D");
  is_llvmpipe = device.renderer.starts_with("llvmpipe");
  reorders_transfers = device.renderer.starts_with("zink");
  tune({});
}

ProductTile Settings::usual_tile(bool reads_halves) const {
  if (stage == Stage::fragment) return ProductTile::t4x4;
  if (!device.hardware) return ProductTile::t8x8;
  // Decoding halves takes the registers of two blocks.
  reads_halves |= storage == Precision::f16;
  return reads_halves && !has_spare_registers ? ProductTile::t4x2 : ProductTile::t4x4;
}

ProductTile Settings::largest(ProductTile /*tag*/, bool reads_halves) const {
  if (has_few_registers) return usual_tile(reads_halves);
  return device.hardware ? ProductTile::t8x8 : ProductTile::t16x16;
}

LineTile Settings::largest(LineTile /*tag*/) const {
  return has_few_registers ? LineTile::t4x2 : LineTile::t16x2;
}

void Settings::tune(const Tuning& tuning) {
  const auto first_of = []<class Choice>(Choice set, Choice tuned) {
    return set != Choice::automatic ? set : tuned;
  };
  drawing.stage = first_of(stage, tuning.stage);
  drawing.product_tile =
      std::min(first_of(product_tile, tuning.product_tile), largest(product_tile));
  drawing.line_tile = std::min(first_of(line_tile, tuning.line_tile), largest(line_tile));
  drawing.work_group = first_of(work_group, tuning.work_group);
  if (drawing.work_group == WorkGroup::automatic) drawing.work_group = WorkGroup::g8x8;
  drawing.own_programs = tuning.own_programs || bake_work == 0;
  if (drawing.stage != Stage::fragment) return;
  // A fragment has a block for each render target, and no more.
  drawing.product_tile = ProductTile::t4x4;
  drawing.line_tile = LineTile::t2x2;
}

std::int64_t Settings::sum_depth() const {
  // A pass rounds once for each texel of its window, and a texture has at most 2^28. The last folds
  // the four lanes.
  const auto passes = static_cast<std::int64_t>(std::ceil(28 / std::log2(reduce_window)));
  // Scans, and pools with their compensated passes, stay within this.
  constexpr std::int64_t otherwise = 80;
  return std::max(passes * reduce_window + 2, otherwise);
}

// A texel holds two elements of each of the last two axes, so limits on texels count double there.
std::vector<Threshold> Settings::thresholds() const {
  const Tile tile = blocks_of(
      drawing.product_tile == ProductTile::automatic ? usual_tile() : drawing.product_tile);
  return {{"matmul_threshold", matmul_threshold},
          {"loop_budget", loop_budget},
          {"loop_budget_packed", 2 * loop_budget},
          {"reduce_window", reduce_window},
          {"reduce_window_packed", 2 * reduce_window},
          {"texture_row", 2 * max_texture_size},
          {"driver_loop_cap", driver_loop_cap},
          {"driver_loop_cap_packed", 2 * driver_loop_cap},
          {"tile_rows", 2 * tile.rows},
          {"tile_columns", 2 * tile.columns},
          {"panel_columns", panel_columns},
          {"small_window", small_window},
          {"scan_radix", scan_radix()},
          {"concat_fan_in", concat_fan_in},
          {"samplers", device.max_samplers}};
}

std::vector<Variation> Settings::variations() const {
  const auto tried = [&]<class Choice>(Choice /*tag*/) {
    return collect<Value>(choices<Choice>(), Codec<Choice>::encode);
  };
  const std::vector<std::string> products{"matmul"};
  const std::vector<std::string> convolutions{"conv2d"};
  return {{"poison", {true}, 0.5, true},
          {"stage", device.has_compute ? List{"fragment", "compute"} : List{"fragment"}, 0.3},
          {"storage", {"f16"}, 0.15},
          {"max_texture_size", {4, 8, 11, 16, 32}, 0.15, false, convolutions},
          {"matmul_threshold", {0, 1, 2, 3, 4, 7, 8}, 0.3, false, products},
          {"loop_budget", {2, 3, 4, 7}, 0.2},
          {"work_budget", {16, 100, 1000}, 0.05, true},
          {"reduce_window", {2, 3, 4}, 0.2},
          {"pool_bytes", {0, 256}, 0.05, true},
          {"reshape_path", {"repack"}, 0.05},
          {"matmul_path", {"packed", "vector", "tiled"}, 0.2, false, products},
          {"tile_work", {0, 100}, 0.15},
          {"panel_columns", {2, 4, 8}, 0.3},
          {"weight_storage", {"f16"}, 0.1},
          // Each of these takes programs of its own.
          {"product_tile", tried(ProductTile()), 0.03, false, {"matmul", "conv2d"}},
          {"line_tile", tried(LineTile()), 0.01, false, {"depthwise_conv2d", "max_pool"}},
          {"work_group", tried(WorkGroup()), 0.003},
          // Each baked draw costs as much as a hundred cases.
          {"bake_work", {0}, 0.0001},
          {"conv_path",
           {"pointwise", "pointwise_odd", "im2col", "direct", "tiled"},
           0.3,
           false,
           convolutions}};
}

}  // namespace gl
}  // namespace lockstep
