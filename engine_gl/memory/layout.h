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

  std::int64_t bytes() const { return std::int64_t{width} * height * (half ? 8 : 16); }
  int all_rows() const { return height + spare_rows; }
  /// `texels`, rounded up to whole rows.
  std::int64_t whole_rows(std::int64_t texels) const {
    return (texels + width - 1) / width * width;
  }
  bool operator==(const TextureSpec&) const = default;

  /// Always a power of two, so that a flat index splits by shift and mask.
  int width = 0;
  int height = 0;
  bool half = false;
  /// llvmpipe compiles a program again for each mix of power-of-two and other heights, so a row or
  /// two keep the height from being one. Like a driver's own alignment, they count as no bytes.
  int spare_rows = 0;
};

// Each moves the elements that lie in `texels`, which start at the tensor's texel `first`.
void pack(const HostTensor& values, bool half, std::span<Texel> texels, std::int64_t first = 0);
void unpack(std::span<const Texel> texels, bool half, HostTensor& values, std::int64_t first = 0);

/// The bits that a lane holds for `value`.
std::uint32_t lane_bits(double value, DType dtype, bool half);

}  // namespace lockstep::gl
