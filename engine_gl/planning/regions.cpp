#include "engine_gl/planning/regions.h"

#include <algorithm>

#include "common/base/numeric.h"

namespace lockstep::gl {

Grid plan_grid(const Packing& target, const ShaderSpec& shader, int texture_width) {
  const Tile tile = shader.tile.value_or(Tile());
  const std::int64_t tiles = target.batch * ceil_div(target.block_rows(), tile.rows) *
                             ceil_div(target.block_columns(), tile.columns);
  if (!shader.compute) return {tiles, texture_width};
  // The narrower the grid, the closer together the tiles of a work group lie.
  constexpr std::int64_t max_groups = 65535;
  int width = work_group_columns;
  while (tiles / width >= max_groups * shader.work_group_rows) width *= 2;
  return {tiles, width};
}

std::vector<Region> plan_regions(std::int64_t texels, int width, std::int64_t max_texels) {
  const int rows = static_cast<int>(ceil_div(texels, width));
  const int across = static_cast<int>(std::clamp<std::int64_t>(max_texels, 1, width));
  const int down = static_cast<int>(std::clamp<std::int64_t>(max_texels / width, 1, rows));
  std::vector<Region> regions;
  for (int y = 0; y < rows; y += down) {
    for (int x = 0; x < width && std::int64_t{y} * width + x < texels; x += across) {
      regions.push_back({x, y, std::min(across, width - x), std::min(down, rows - y)});
    }
  }
  return regions;
}

}  // namespace lockstep::gl
