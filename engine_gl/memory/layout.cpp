#include "engine_gl/memory/layout.h"

#include <algorithm>
#include <bit>

#include "common/base/numeric.h"

namespace lockstep::gl {
namespace {

/// Calls `visit(element, lane)` for each element in `texels`, which start at the texel `first`.
void for_each_lane(const Shape& shape, auto elements, auto texels, std::int64_t first, auto visit) {
  const Packing packing(shape);
  const std::int64_t across = packing.block_columns();
  const std::int64_t end = std::min(first + std::ssize(texels), packing.texels());
  for (std::int64_t texel = first; texel < end;) {
    const std::int64_t line = texel / across;
    const std::int64_t matrix = line / packing.block_rows();
    const std::int64_t top = 2 * (line % packing.block_rows());
    const std::int64_t left = 2 * (texel % across);
    const std::int64_t blocks = std::min(across - left / 2, end - texel);
    const std::int64_t columns = std::min(2 * blocks, packing.columns - left);
    const auto lanes = texels.subspan(texel - first, blocks);
    for (std::int64_t row = top; row < std::min(top + 2, packing.rows); ++row) {
      const auto part = elements.subspan((matrix * packing.rows + row) * packing.columns + left);
      for (std::int64_t i = 0; i < columns; ++i)
        visit(part[i], lanes[i >> 1][2 * (row & 1) + (i & 1)]);
    }
    texel += blocks;
  }
}

std::uint32_t encode(float value, bool half) {
  return half ? to_half(value) : std::bit_cast<std::uint32_t>(value);
}
std::uint32_t encode(std::int32_t value, bool /*half*/) { return value; }
std::uint32_t encode(bool value, bool /*half*/) { return value ? 1 : 0; }

}  // namespace

Packing::Packing(const Shape& shape)
    : batch(shape.elements(0, std::max(shape.rank() - 2, 0))),
      rows(shape.rank() >= 2 ? shape[-2] : 1),
      columns(shape.rank() >= 1 ? shape[-1] : 1) {}

bool same_packing(const Shape& a, const Shape& b) {
  const Packing from(a);
  const Packing to(b);
  const auto both_even = [](std::int64_t x, std::int64_t y) { return x % 2 == 0 && y % 2 == 0; };
  if (a.elements() == 0) return true;
  if (from.columns == to.columns) return from.rows == to.rows || both_even(from.rows, to.rows);
  return from.rows == 1 && to.rows == 1 && both_even(from.columns, to.columns);
}

TextureSpec TextureSpec::holding(std::int64_t texels, std::int64_t max_side, bool half) {
  const int bits = std::bit_width(static_cast<std::uint64_t>(texels - 1));
  const std::int64_t width = std::min(std::int64_t{1} << ((bits + 1) / 2), max_side);
  TextureSpec spec{static_cast<int>(width), static_cast<int>(ceil_div(texels, width)), half};
  while (std::has_single_bit<unsigned>(spec.all_rows()) && spec.all_rows() < max_side)
    ++spec.spare_rows;
  return spec;
}

void pack(const HostTensor& values, bool half, std::span<Texel> texels, std::int64_t first) {
  with_element_type(values.dtype(), [&]<class T>(T) {
    for_each_lane(values.shape(), values.values<T>(), texels, first,
                  [&](T element, std::uint32_t& lane) { lane = encode(element, half); });
  });
}

void unpack(std::span<const Texel> texels, bool half, HostTensor& values, std::int64_t first) {
  with_element_type(values.dtype(), [&]<class T>(T) {
    for_each_lane(values.shape(), values.values<T>(), texels, first,
                  [&](T& element, std::uint32_t lane) {
                    if constexpr (std::same_as<T, float>) {
                      element = half ? from_half(lane) : std::bit_cast<float>(lane);
                    } else {
                      element = static_cast<T>(lane);
                    }
                  });
  });
}

std::uint32_t lane_bits(double value, DType dtype, bool half) {
  if (dtype == DType::float32) return encode(to_float(value), half);
  return dtype == DType::int32 ? encode(static_cast<std::int32_t>(value), half)
                               : encode(value != 0, half);
}

}  // namespace lockstep::gl
