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

/// An engine's options once the device has had its say: the texture size is a power of two that
/// it allows, the stage is one that it has, and the reduction window is within the loop budget.
struct Settings : GlOptions {
  /// Throws InvalidArgument or Unsupported.
  Settings(const GlOptions& options, const GlDeviceInfo& actual);

  std::int64_t max_texels() const { return max_texture_size * max_texture_size; }
  /// A wider scan has fewer passes, but does more work in each.
  std::int64_t scan_radix() const { return std::min<std::int64_t>(reduce_window, 8); }
  /// Some datacentre GPUs run fragment shaders many times slower than compute shaders.
  bool computes_single_blocks() const {
    return stage == Stage::compute || (stage == Stage::automatic && device.hardware);
  }
  bool fits(const Shape& shape) const { return Packing(shape).texels() <= max_texels(); }

  // For the engine's declaration of itself.

  /// The most roundings that a term of a reduction, scan, pool or norm meets.
  std::int64_t sum_depth() const;
  std::vector<Threshold> thresholds() const;
  std::vector<Variation> variations() const;

  /// Under the profile.
  GlDeviceInfo device;
  /// For matmul and convolution; and for depthwise convolution and pools. Without compute shaders,
  /// the second is a single block.
  Tile product_tile;
  Tile line_tile;
  /// Shaders are shaped for that driver's compiler.
  bool is_llvmpipe = false;
  /// Whether a clear or an upload may change places with a draw that uses the same texture.
  bool reorders_transfers = false;
  /// Whether a product's loop may fetch far ahead. A CPU spills registers cheaply, and NVIDIA's
  /// GPUs have 255 for each invocation. Another GPU may fail to compile what does not fit its own.
  bool has_spare_registers = false;
};

}  // namespace lockstep::gl
