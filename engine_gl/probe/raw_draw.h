#pragma once

#include "engine_gl/device/device.h"

namespace lockstep::gl {

/// One line of GLSL, drawn without the shader compiler. glsl/probe/raw.glsl says what it can use.
struct RawDraw {
  std::string_view expression;
  /// Draws into RGBA16F, and not into bits.
  bool to_half = false;

  /// The result for each pair of operands, or nothing if the device cannot draw to that format.
  std::vector<float> run(GlDevice& device, const std::vector<std::array<float, 2>>& operands) const;
};

}  // namespace lockstep::gl
