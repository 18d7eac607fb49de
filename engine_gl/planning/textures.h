#pragma once

#include <cstdint>
#include <vector>

namespace lockstep::gl {

/// A tensor that is live from one draw up to and with another.
struct TextureNeed {
  std::int64_t texels;
  bool half;
  int first;
  int last;
  /// That of a texture of its own, and whether no other will do.
  int width;
  bool keeps_width;
  /// An output has a texture of its own, which others may use before it is written.
  bool is_output;
};

/// For each, the one whose texture it uses: itself, or a larger one that is never live with it.
std::vector<std::size_t> plan_textures(const std::vector<TextureNeed>& needs);

}  // namespace lockstep::gl
