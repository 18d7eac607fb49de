#pragma once

// What the driver itself does, with none of the engine's own maths or guards in between.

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

/// The worst error of one of GLSL's functions, over a range.
struct BuiltinError {
  std::string function;
  std::string range;
  double ulps = 0;
  double absolute = 0;
  /// Of what GLSL ES allows. Above 1, the driver does not conform.
  double share = 0;
  std::string allowed;

  LOCKSTEP_FIELDS(function, range, ulps, absolute, share, allowed)
};

std::vector<BuiltinError> measure_builtins(GlDevice& device);

/// A place where drivers silently differ from IEEE 754 and C.
struct TrapResult {
  std::string name;
  std::string got;
  std::string wanted;
  bool present = false;
  /// False if the result depends on what memory happened to hold.
  bool repeatable = true;

  LOCKSTEP_FIELDS(name, got, wanted, present, repeatable)
};

/// Every trap, as yet without `got`.
std::vector<TrapResult> known_traps();
/// Tries one of those. It may crash the process, as INT_MIN / -1 does on softpipe.
TrapResult try_trap(GlDevice& device, std::size_t index);

}  // namespace lockstep::gl
