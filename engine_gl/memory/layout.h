#pragma once

// How a tensor lies in a texture. Nothing here calls GL.

#include <lockstep/host_tensor.h>

#include "common/tensor/half.h"

namespace lockstep::gl {

/// The bits of one RGBA texel: a 2x2 block, row by row. A half fills the low 16 bits of its lane.
using Texel = std::array<std::uint32_t, 4>;

/// A shape seen as [batch, rows, columns] and cut into 2x2 blocks, which never span batches.
/// Blocks are numbered row-major; lanes beyond an odd size are padding, and hold anything.
struct Packing {
  explicit Packing(const Shape& shape);

  std::int64_t block_rows() const { return (rows + 1) / 2; }
  std::int64_t block_columns() const { return (columns + 1) / 2; }
  std::int64_t texels() const { return batch * block_rows() * block_columns(); }
  /// The texel, times 4, plus the lane.
  std::int64_t slot(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    const std::int64_t texel = (matrix * block_rows() + row / 2) * block_columns() + column / 2;
    return 4 * texel + 2 * (row % 2) + column % 2;
  }

  bool operator==(const Packing&) const = default;

  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
};

/// Whether every element of a reshape from `a` to `b` keeps its texel and lane.
bool same_packing(const Shape& a, const Shape& b);

struct TextureSpec {
  /// The texture for `texels`, with sides of at most `max_side`, a power of two.
  static TextureSpec holding(std::int64_t texels, std::int64_t max_side, bool half);
  /// The same with few spare rows, for a compiled graph.
  static TextureSpec snug(std::int64_t texels, std::int64_t max_side, bool half);

  std::int64_t bytes() const { return std::int64_t{width} * height * (half ? 8 : 16); }
  /// `texels`, rounded up to whole rows.
  std::int64_t whole_rows(std::int64_t texels) const {
    return (texels + width - 1) / width * width;
  }
  bool operator==(const TextureSpec&) const = default;

  /// Always a power of two, so that a flat index splits by shift and mask.
  int width = 0;
  int height = 0;
  bool half = false;
};

void pack(const HostTensor& values, bool half, std::span<Texel> texels);
HostTensor unpack(std::span<const Texel> texels, bool half, const TensorSpec& spec);

/// The bits that a lane holds for `value`.
std::uint32_t lane_bits(double value, DType dtype, bool half);

}  // namespace lockstep::gl
