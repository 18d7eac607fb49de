#pragma once

// What the driver itself does, with none of the engine's own maths or guards in between.

#include <lockstep/gl.h>

namespace lockstep::gl {

/// The worst error of one of GLSL's functions, over a range.
struct BuiltinError {
  std::string function;
  std::string range;
  double ulps = 0;
  double absolute = 0;
  /// Of what GLSL ES allows. Above 1, the driver does not conform.
  double share = 0;
  std::string allowed;

  static void fields(auto& self, auto field) {
    field("function", self.function);
    field("range", self.range);
    field("ulps", self.ulps);
    field("absolute", self.absolute);
    field("share", self.share);
    field("allowed", self.allowed);
  }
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

  static void fields(auto& self, auto field) {
    field("name", self.name);
    field("got", self.got);
    field("wanted", self.wanted);
    field("present", self.present);
    field("repeatable", self.repeatable);
  }
};

/// Every trap, as yet without `got`.
std::vector<TrapResult> known_traps();
/// Tries one of those. It may crash the process, as INT_MIN / -1 does on softpipe.
TrapResult try_trap(GlDevice& device, std::size_t index);

}  // namespace lockstep::gl
