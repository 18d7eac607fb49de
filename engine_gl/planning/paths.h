#pragma once

#include <lockstep/gl.h>

#include "common/engine/kernel_table.h"

namespace lockstep::gl {

/// The kernel paths: each way of doing a job that the fuzzer should reach. A step may take several.
/// The comments say when each path runs by default, and name the settings of docs/settings.md. A
/// texel holds a 2x2 block of a tensor's last two axes. A tile is several blocks that one
/// invocation keeps in registers.
inline constexpr auto path_names = std::to_array<std::string_view>({
    // No operand is broadcast, so the shader needs no coordinates.
    "elementwise.aligned",
    // Some operand is broadcast.
    "elementwise.broadcast",
    // A compiled graph runs several elementwise steps as one shader.
    "elementwise.chain",
    // Every element keeps its texel and lane, so the result shares the operand's texture.
    "reshape.free",
    // Any other reshape copies the elements.
    "reshape.repack",
    // In a transpose, slice, reverse or broadcast, each element works out where its source is.
    "move.strided",
    // A transpose of only the last two axes takes one fetch for each block.
    "move.transpose",
    // In `pad` and the op `tile`, each element works out where its source is.
    "move.extend",
    // In a gather, each element reads an index, and then its source.
    "move.gather",
    // The indices of an `_elements` or an `_nd` op become flat addresses, for a gather or a
    // scatter.
    "address.elements",
    "address.tuples",
    // Top-k and the scatters use a stable merge sort, with one draw for each level.
    "sort.merge",
    // A scatter sorts its updates by address, and each element of the result looks up its own. The
    // last update wins, or with a `reduction` a scan combines the updates first.
    "scatter.last",
    "scatter.scan",
    // One draw joins up to four operands. More operands take a tree of such draws.
    "concat.single",
    "concat.tree",
    // A reduction combines up to `reduce_window` texels in a pass. A longer one is a tree of
    // passes.
    "reduce.single",
    "reduce.passes",
    // A `cumsum` of up to 8 terms takes one pass. A longer one is Hillis and Steele's scan.
    "scan.single",
    "scan.passes",
    // By default, each invocation computes one block of a matmul.
    "matmul.packed",
    // M or N is 1, and K is above `matmul_threshold`. Windows of K run in parallel, and a tree adds
    // their sums.
    "matmul.vector",
    // From `tile_work` multiplications on, each invocation computes a tile. K must fit one pass of
    // `loop_budget` steps, and without compute shaders must be at least 24.
    "matmul.tiled",
    // On a software driver, a tiled matmul first cuts a large second operand into panels of
    // `panel_columns`, which stay in the cache.
    "matmul.panels",
    // On a software driver with compute shaders, each invocation of a large `matmul.vector`
    // computes 8 elements.
    "matmul.strips",
    // A compiled matmul of a `dequantise` unpacks the weights in registers. From `tile_work` on it
    // uses tiles, given compute shaders and NVIDIA's driver or any software driver but SwiftShader.
    "matmul.quantised",
    "matmul.quantised_tiles",
    // A compiled attention with over 4 times `tile_work` scores runs up to 16 bands of queries in
    // turn. The bands' scores share textures.
    "attention.bands",
    // An integer matmul or convolution unpacks both operands' bytes in registers, and sums in
    // `int32`. It uses tiles under the same conditions as a quantised matmul.
    "integer.single",
    "integer.tiled",
    // A 1x1 convolution with stride 1 and no border is the matmul [N * H * W, C] x [C, O].
    "conv.pointwise",
    // The same convolution has an odd W. Each line's padding row becomes a phantom row of the
    // matrix, and lands in the result's padding, so nothing is repacked.
    "conv.pointwise_odd",
    // A convolution that is too small for tiles has one group and over two output channels. It
    // gathers a matrix of patches, of up to 64 MB, for a matmul.
    "conv.im2col",
    // Any other convolution, such as one with groups, loops over its taps with no temporary.
    "conv.direct",
    // Each channel has a filter of its own. Neighbouring pixels and taps share their fetches.
    "conv.depthwise",
    // From `tile_work` on, a convolution with one group reads its tiles straight from the image.
    "conv.tiled",
    // In `conv.tiled`, the taps of a row share their fetches. That needs a filter 3 wide, 8
    // channels or more, and NVIDIA's driver or any software driver but SwiftShader.
    "conv.three_taps",
    // From `tile_work` on, an image and a filter that are one pixel wide are laid flat first. Half
    // of each texel would otherwise be padding.
    "conv.column",
    // In a compiled graph, `conv.tiled` reads an `nchw` image without a transposed copy, for up to
    // 16 output channels.
    "conv.planes",
    // A convolution's gradients are a matmul and a matrix of patches, if those would suit
    // `conv.im2col`. Otherwise each element gathers its terms directly.
    "conv_transpose.col2im",
    "conv_transpose.direct",
    "conv_filter.im2col",
    "conv_filter.direct",
    // A pool loops over those taps that can lie inside the image.
    "pool.forward",
    // A pool of up to 25 taps shares its fetches instead, as `conv.depthwise` does.
    "pool.small",
    // In a pool's gradient, each pixel gathers from the windows that cover it.
    "pool.backward",
    // An operand is empty but the result is not, so the result is a constant.
    "fill",
    // A compiled graph's constant is repacked, or cut into panels, once and on the host.
    "weights.reshaped",
    "weights.panels",
    // A compiled product's weights are uploaded as halves, under `weight_storage=f16` or
    // `CompileOptions::half_weights`.
    "weights.halves",
    // A loop is longer than `loop_budget`, so it takes several draws.
    "loop.passes",
    // The setting `stage` picks the kind of shader. A kernel has the same body in both.
    "draw.fragment",
    "draw.compute",
    // Without compute shaders, a tile's four blocks go to four render targets, and another draw
    // joins them.
    "draw.targets",
    // A draw is above `work_budget`, so it is submitted in parts.
    "draw.split",
    // A draw has `bake_work` loop steps or more, and is compiled or repeats an earlier call's
    // shapes. Its integer uniforms become constants, in a program of its own.
    "draw.baked",
    // These give the rows and columns of a tiled product's tile. `product_tile` or a tuned plan
    // chooses the tile, or else `plan_tile` does.
    "draw.tile_4x2",
    "draw.tile_4x4",
    "draw.tile_8x4",
    "draw.tile_4x8",
    "draw.tile_8x8",
    "draw.tile_16x8",
    "draw.tile_16x16",
    // These give the pixels and channels of one invocation of `conv.depthwise` or `pool.small`.
    // `line_tile` or a tuned plan chooses them, or else `plan_line` does.
    "draw.line_2x2",
    "draw.line_4x2",
    "draw.line_8x2",
    "draw.line_16x2",
    // These give the invocations of a compute shader's work group, from `work_group` or a tuned
    // plan.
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
