#pragma once

// The choice of a path for matmul and convolution: pure functions of shapes and settings.

#include "common/ops/convolution.h"
#include "common/ops/matmul.h"
#include "engine_gl/planning/settings.h"

namespace lockstep::gl {

/// Never `automatic`.
MatmulPath plan_matmul(const MatmulGeometry& matmul, const Settings& settings);
/// The vector path's partial sums: [batch, windows, m, n].
Shape partial_sums_shape(const MatmulGeometry& matmul, const Settings& settings);
/// The tile in which the vector path makes them, if that pays.
std::optional<Tile> vector_strip(const MatmulGeometry& matmul, const Settings& settings);

/// Whether an image that is one pixel wide is first made one pixel high.
bool lays_column_flat(const ConvGeometry& conv, const Settings& settings);
/// Never `automatic`. Which matmul then runs is for `plan_matmul` alone to say.
ConvPath plan_conv(const ConvGeometry& conv, const Settings& settings);
/// Whether a gradient goes through the patch matrix and a matmul, or through a direct kernel.
bool gradient_uses_patches(const ConvGeometry& conv, const Settings& settings);
/// Whether it reads a picture where it lies in `nchw`, and so needs no transposed copy.
bool reads_planes(const ConvGeometry& conv, const Settings& settings);
/// Never `automatic`.
ProductTile plan_tile(const Shape& product, std::int64_t depth, bool reads_halves,
                      const Settings& settings);
/// For a depthwise convolution, which `has_weights`, or a small pool. Never `automatic`.
LineTile plan_line(bool has_weights, const Settings& settings);
/// Whether a tiled matmul first cuts its second operand into panels.
bool reads_panels(const MatmulGeometry& matmul, const Settings& settings);
/// The blocks of the inner axis that one turn of a tile's loop takes.
int steps_in_turn(std::int64_t depth, const Settings& settings);
/// Whether a turn of a tiled convolution takes a whole row of its filter.
bool takes_three_taps(const ConvGeometry& conv, const Settings& settings);
std::int64_t tiled_conv_steps(const ConvGeometry& conv);
/// The im2col path's temporary: [N, OH, OW, KH * KW * C].
Shape patches_shape(const ConvGeometry& conv);

}  // namespace lockstep::gl
