#pragma once

#include <lockstep/gl.h>

#include "common/engine/kernel_table.h"

namespace lockstep::gl {

/// Each way of doing a job that the fuzzer should reach. docs/architecture.md says when each runs.
inline constexpr auto path_names = std::to_array<std::string_view>({
    "elementwise.aligned",
    "elementwise.broadcast",
    "elementwise.chain",
    "reshape.free",
    "reshape.repack",
    "move.strided",
    "move.transpose",
    "move.extend",
    "move.gather",
    "address.elements",
    "address.tuples",
    "sort.merge",
    "scatter.last",
    "scatter.scan",
    "concat.single",
    "concat.tree",
    "reduce.single",
    "reduce.passes",
    "scan.single",
    "scan.passes",
    "matmul.packed",
    "matmul.vector",
    "matmul.tiled",
    "matmul.panels",
    "matmul.strips",
    "matmul.quantised",
    "matmul.quantised_tiles",
    "attention.bands",
    "integer.single",
    "integer.tiled",
    "conv.pointwise",
    "conv.pointwise_odd",
    "conv.im2col",
    "conv.direct",
    "conv.depthwise",
    "conv.tiled",
    "conv.three_taps",
    "conv.column",
    "conv.planes",
    "conv_transpose.col2im",
    "conv_transpose.direct",
    "conv_filter.im2col",
    "conv_filter.direct",
    "pool.forward",
    "pool.small",
    "pool.backward",
    "fill",
    "weights.reshaped",
    "weights.panels",
    "weights.halves",
    "loop.passes",
    "draw.fragment",
    "draw.compute",
    "draw.targets",
    "draw.split",
    "draw.baked",
    "draw.tile_4x2",
    "draw.tile_4x4",
    "draw.tile_8x4",
    "draw.tile_4x8",
    "draw.tile_8x8",
    "draw.tile_16x8",
    "draw.tile_16x16",
    "draw.line_2x2",
    "draw.line_4x2",
    "draw.line_8x2",
    "draw.line_16x2",
    "draw.group_8x2",
    "draw.group_8x4",
    "draw.group_8x8",
    "draw.group_8x16",
});
using Path = PathLog<path_names>::Path;

// The path of each choice but `automatic`.

inline Path path_of(ProductTile tile) {
  constexpr std::array<Path, 7> paths{"draw.tile_4x2",  "draw.tile_4x4", "draw.tile_8x4",
                                      "draw.tile_4x8",  "draw.tile_8x8", "draw.tile_16x8",
                                      "draw.tile_16x16"};
  return paths.at(static_cast<std::size_t>(tile) - 1);
}

inline Path path_of(LineTile tile) {
  constexpr std::array<Path, 4> paths{"draw.line_2x2", "draw.line_4x2", "draw.line_8x2",
                                      "draw.line_16x2"};
  return paths.at(static_cast<std::size_t>(tile) - 1);
}

inline Path path_of(WorkGroup group) {
  constexpr std::array<Path, 4> paths{"draw.group_8x2", "draw.group_8x4", "draw.group_8x8",
                                      "draw.group_8x16"};
  return paths.at(static_cast<std::size_t>(group) - 1);
}

}  // namespace lockstep::gl
