#include "engine_gl/memory/layout.h"

#include <algorithm>
#include <bit>

#include "common/base/numeric.h"

namespace lockstep::gl {
namespace {

/// Calls `visit(element, lane)` for each element, in row-major order.
void for_each_lane(const Shape& shape, auto elements, auto texels, auto visit) {
  const Packing packing(shape);
  auto element = elements.begin();
  for (std::int64_t matrix = 0; matrix < packing.batch; ++matrix) {
    for (std::int64_t row = 0; row < packing.rows; ++row) {
      const std::int64_t first = packing.slot(matrix, row, 0);
      for (std::int64_t column = 0; column < packing.columns; ++column) {
        visit(*element++, texels[first / 4 + column / 2][first % 4 + column % 2]);
      }
    }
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
  auto height = static_cast<std::uint64_t>(ceil_div(texels, width));
  // llvmpipe compiles a program again for each mix of power-of-two and other sizes. For small
  // textures that costs more than the spare rows do, and fewer sizes help the pool too.
  constexpr std::int64_t small_texels = 1 << 14;
  if (texels <= small_texels) height = std::bit_ceil(height);
  return {static_cast<int>(width), static_cast<int>(height), half};
}

TextureSpec TextureSpec::snug(std::int64_t texels, std::int64_t max_side, bool half) {
  TextureSpec spec = holding(texels, max_side, half);
  spec.height = static_cast<int>(ceil_div(texels, spec.width));
  // Here no height is a power of two, so that llvmpipe compiles each program once.
  while (std::has_single_bit<unsigned>(spec.height) && spec.height < max_side) ++spec.height;
  return spec;
}

void pack(const HostTensor& values, bool half, std::span<Texel> texels) {
  with_element_type(values.dtype(), [&]<class T>(T) {
    for_each_lane(values.shape(), values.values<T>(), texels,
                  [&](T element, std::uint32_t& lane) { lane = encode(element, half); });
  });
}

HostTensor unpack(std::span<const Texel> texels, bool half, const TensorSpec& spec) {
  HostTensor values(spec);
  with_element_type(spec.dtype, [&]<class T>(T) {
    for_each_lane(spec.shape, values.values<T>(), texels, [&](T& element, std::uint32_t lane) {
      if constexpr (std::same_as<T, float>) {
        element = half ? from_half(lane) : std::bit_cast<float>(lane);
      } else {
        element = static_cast<T>(lane);
      }
    });
  });
  return values;
}

std::uint32_t lane_bits(double value, DType dtype, bool half) {
  if (dtype == DType::float32) return encode(to_float(value), half);
  return dtype == DType::int32 ? encode(static_cast<std::int32_t>(value), half)
                               : encode(value != 0, half);
}

}  // namespace lockstep::gl
