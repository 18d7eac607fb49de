#pragma once

#include <lockstep/gl.h>

#include "engine_gl/compiler/shader_compiler.h"
#include "engine_gl/memory/layout.h"

namespace lockstep::gl {

/// llvmpipe silently ends all loops of an invocation after this many steps in all.
constexpr std::int64_t driver_loop_cap = 65535;
/// Up to this many taps, a pool reads its border too, to share fetches between pixels.
constexpr std::int64_t small_window = 25;
/// The operands that one draw of `concat` joins.
constexpr std::int64_t concat_fan_in = 4;

/// What the engine may use of a device.
GlDeviceInfo held_to(Profile profile, GlDeviceInfo device);

/// How one step is drawn. No choice here changes the order of a sum.
struct Tuning {
  bool operator==(const Tuning&) const = default;

  Stage stage = Stage::automatic;
  ProductTile product_tile = ProductTile::automatic;
  LineTile line_tile = LineTile::automatic;
  WorkGroup work_group = WorkGroup::automatic;
  /// Whether its large draws share no program with draws of other sizes.
  bool own_programs = false;

  LOCKSTEP_FIELDS(stage, product_tile, line_tile, work_group, own_programs)
};

/// In blocks. Neither takes `automatic`.
Tile blocks_of(ProductTile tile);
Tile blocks_of(LineTile tile);

/// An engine's options once the device has had its say: the texture size is a power of two that
/// it allows, the stage is one that it has, and the reduction window is within the loop budget.
struct Settings : GlOptions {
  /// Throws InvalidArgument or Unsupported.
  Settings(const GlOptions& options, const GlDeviceInfo& actual);

  /// Sets `drawing` from the options, and where those leave a choice, from `tuning`.
  void tune(const Tuning& tuning);

  std::int64_t max_texels() const { return max_texture_size * max_texture_size; }
  /// A wider scan has fewer passes, but does more work in each.
  std::int64_t scan_radix() const { return std::min<std::int64_t>(reduce_window, 8); }
  /// Some datacentre GPUs run fragment shaders many times slower than compute shaders.
  bool computes_single_blocks() const {
    return drawing.stage == Stage::compute ||
           (drawing.stage == Stage::automatic && device.hardware);
  }
  /// Where nothing chooses another.
  ProductTile usual_tile(bool reads_halves = false) const;
  /// The values of a member of `Tuning`, without `automatic`, that this device should be given.
  template <class Choice>
  std::vector<Choice> choices() const {
    std::vector<Choice> all;
    for (std::size_t i = 1; i < enum_names(Choice()).size(); ++i) all.push_back(Choice(i));
    if constexpr (requires { largest(Choice()); })
      std::erase_if(all, [&](Choice tile) { return tile > largest(tile); });
    return all;
  }
  /// A larger tile is cut down to this, since it would spill, and a job that spills may be killed.
  ProductTile largest(ProductTile tag, bool reads_halves = false) const;
  LineTile largest(LineTile tag) const;
  bool fits(const Shape& shape) const { return Packing(shape).texels() <= max_texels(); }

  // For the engine's declaration of itself.

  /// The most roundings that a term of a reduction, scan, pool or norm meets.
  std::int64_t sum_depth() const;
  std::vector<Threshold> thresholds() const;
  std::vector<Variation> variations() const;

  /// Under the profile.
  GlDeviceInfo device;
  /// For the step at hand. The planners choose a tile that is `automatic` here.
  Tuning drawing;
  /// Shaders are shaped for that driver's compiler.
  bool is_llvmpipe = false;
  /// Whether a clear or an upload may change places with a draw that uses the same texture.
  bool reorders_transfers = false;
  /// Whether a product's loop may fetch far ahead. A CPU spills registers cheaply, and NVIDIA's
  /// GPUs have 255 for each invocation. Another GPU may fail to compile what does not fit its own.
  bool has_spare_registers = false;
  /// Whether it is known to spill any larger tile than the usual one.
  bool has_few_registers = false;
};

}  // namespace lockstep::gl
