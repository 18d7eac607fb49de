#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace lockstep::gl {

/// Each way of doing a job that the fuzzer should reach. docs/architecture.md says when each runs.
enum class Path : std::uint8_t {
  elementwise_aligned,
  elementwise_broadcast,
  reshape_free,
  reshape_repack,
  move_strided,
  move_transpose,
  move_extend,
  move_gather,
  concat_single,
  concat_tree,
  reduce_single,
  reduce_passes,
  scan_single,
  scan_passes,
  matmul_packed,
  matmul_vector,
  matmul_tiled,
  conv_pointwise,
  conv_pointwise_odd,
  conv_im2col,
  conv_direct,
  conv_depthwise,
  conv_tiled,
  conv_transpose_col2im,
  conv_transpose_direct,
  conv_filter_im2col,
  conv_filter_direct,
  pool_forward,
  pool_small,
  pool_backward,
  fill,
  loop_passes,
  draw_fragment,
  draw_compute,
  draw_split,
  draw_baked,
};

constexpr auto enum_names(Path /*tag*/) {
  return std::to_array<std::string_view>({
      "elementwise.aligned",
      "elementwise.broadcast",
      "reshape.free",
      "reshape.repack",
      "move.strided",
      "move.transpose",
      "move.extend",
      "move.gather",
      "concat.single",
      "concat.tree",
      "reduce.single",
      "reduce.passes",
      "scan.single",
      "scan.passes",
      "matmul.packed",
      "matmul.vector",
      "matmul.tiled",
      "conv.pointwise",
      "conv.pointwise_odd",
      "conv.im2col",
      "conv.direct",
      "conv.depthwise",
      "conv.tiled",
      "conv_transpose.col2im",
      "conv_transpose.direct",
      "conv_filter.im2col",
      "conv_filter.direct",
      "pool.forward",
      "pool.small",
      "pool.backward",
      "fill",
      "loop.passes",
      "draw.fragment",
      "draw.compute",
      "draw.split",
      "draw.baked",
  });
}

}  // namespace lockstep::gl
