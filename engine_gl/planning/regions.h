#pragma once

#include "engine_gl/compiler/shader_compiler.h"
#include "engine_gl/memory/layout.h"

namespace lockstep::gl {

/// The invocations of a draw, one for each tile, in rows of a power of two.
struct Grid {
  std::int64_t invocations;
  int width;
};

Grid plan_grid(const Packing& target, const ShaderSpec& shader, int texture_width);

/// A rectangle of texels.
struct Region {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  std::int64_t texels() const { return std::int64_t{width} * height; }
};

/// Covers the first `texels` of a texture `width` wide with regions of at most `max_texels`, or 1.
std::vector<Region> plan_regions(std::int64_t texels, int width, std::int64_t max_texels);

}  // namespace lockstep::gl
