#pragma once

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
    "draw.targets",
    "draw.split",
    "draw.baked",
});
using Path = PathLog<path_names>::Path;

}  // namespace lockstep::gl
