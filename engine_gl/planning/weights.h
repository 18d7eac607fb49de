#pragma once

#include "engine_gl/compiler/shader_compiler.h"

namespace lockstep::gl {

/// What one invocation of a shader costs at most, in the cycles that Mesa's compiler counts for a
/// Mali-G52. Those counts include both sides of every branch. Mali's driver kills a job after 500
/// ms, and V3D's after 500 ms without progress, so a heavy draw is split.
struct Weight {
  /// Outside the kernel's loop, and in each step of it.
  std::int64_t once;
  std::int64_t each_step = 0;

  /// In the units of `work_budget`.
  std::int64_t work(std::int64_t steps) const;
};

/// tools/compile-shaders fails if a shader has outgrown this.
Weight weight_of(const ShaderSpec& shader);

}  // namespace lockstep::gl
