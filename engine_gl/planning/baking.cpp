#include "engine_gl/planning/baking.h"

#include <algorithm>
#include <unordered_map>

#include "common/base/collect.h"

namespace lockstep::gl {
namespace {

/// Whether it decides branches or the lengths of inner loops.
bool gives_structure(const Uniform& uniform) {
  constexpr std::array names{"u_taps",       "u_strides",    "u_dilations", "u_border",
                             "u_aligned",    "u_transposed", "u_has_bias",  "u_activation",
                             "u_resumes",    "u_last_terms", "u_length",    "u_choice",
                             "u_bias_is_row"};
  return std::ranges::count(names, uniform.name) > 0;
}

}  // namespace

std::vector<std::vector<Uniform>> plan_baking(const std::vector<BakingNeed>& draws) {
  std::unordered_map<ShaderSpec, std::vector<Uniform>, ShaderSpecHash> shared;
  const auto groups = collect<const std::vector<Uniform>*>(draws, [&](const BakingNeed& draw) {
    ShaderSpec kind = *draw.spec;
    kind.baked = *draw.uniforms;
    if (!draw.is_apart) std::erase_if(kind.baked, std::not_fn(gives_structure));
    std::vector<Uniform>& common = shared.try_emplace(kind, *draw.uniforms).first->second;
    std::erase_if(common, [&](const Uniform& uniform) {
      return std::ranges::count(*draw.uniforms, uniform) == 0;
    });
    return &common;
  });
  return collect<std::vector<Uniform>>(groups, [](const auto* common) { return *common; });
}

std::vector<Uniform> activation_among(std::vector<Uniform> uniforms) {
  std::erase_if(uniforms, [](const Uniform& uniform) { return uniform.name != "u_activation"; });
  return uniforms;
}

}  // namespace lockstep::gl
