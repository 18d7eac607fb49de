#pragma once

#include "engine_gl/compiler/shader_compiler.h"

namespace lockstep::gl {

/// A large draw of a compiled graph.
struct BakingNeed {
  const ShaderSpec* spec;
  const std::vector<Uniform>* uniforms;
  /// Whether it shares its program only with draws of the very same sizes.
  bool is_apart;
};

/// For each, the uniforms to make constants of. A program of its own for every layer would take
/// seconds to build. So draws that differ only in their sizes share one.
std::vector<std::vector<Uniform>> plan_baking(const std::vector<BakingNeed>& draws);

/// All that a small draw bakes. A program with every activation takes several times as long to
/// build.
std::vector<Uniform> activation_among(std::vector<Uniform> uniforms);

}  // namespace lockstep::gl
