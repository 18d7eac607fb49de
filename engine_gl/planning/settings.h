#pragma once

#include <lockstep/gl.h>

#include "engine_gl/memory/layout.h"

namespace lockstep::gl {

/// An engine's options once the device has had its say: the texture size is a power of two that
/// it allows, the stage is chosen, and the reduction window is within the loop budget.
struct Settings : GlOptions {
  /// Throws InvalidArgument or Unsupported.
  Settings(const GlOptions& options, const GlDeviceInfo& device);

  std::int64_t max_texels() const { return max_texture_size * max_texture_size; }
  bool fits(const Shape& shape) const { return Packing(shape).texels() <= max_texels(); }

  /// For the engine's declaration of itself.
  std::vector<Threshold> thresholds() const;
  static std::vector<Variation> variations(const GlDeviceInfo& device);
};

}  // namespace lockstep::gl
