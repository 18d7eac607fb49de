#include "engine_gl/memory/layout.h"

#include "common/tests/support.h"
#include "engine_gl/planning/regions.h"

namespace lockstep::test {
namespace {

using gl::Packing;
using gl::Texel;

std::vector<std::int64_t> slots_of(const Shape& shape) {
  const Packing packing(shape);
  std::vector<std::int64_t> slots(shape.elements());
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    const std::int64_t row = i / packing.columns;
    const std::int64_t line = row / packing.rows * packing.block_rows() + row % packing.rows / 2;
    const std::int64_t column = i % packing.columns;
    slots[i] =
        4 * (line * packing.block_columns() + column / 2) + row % packing.rows % 2 * 2 + column % 2;
  }
  return slots;
}

TEST(Layout, PutsTwoByTwoBlocksInTexelsThatNeverSpanBatches) {
  const HostTensor values = counting({2, 1, 3}, DType::int32);
  std::vector<Texel> texels(Packing(values.shape()).texels());
  gl::pack(values, false, texels);
  EXPECT_THAT(texels, ElementsAre(Texel{1, 2}, Texel{3}, Texel{4, 5}, Texel{6}));
  HostTensor back(values.spec());
  gl::unpack(texels, false, back);
  EXPECT_EQ(back, values);
}

TEST(Layout, PacksTheSameInBandsOfAnyLength) {
  const HostTensor values = counting({2, 3, 5}, DType::int32);
  std::vector<Texel> whole(Packing(values.shape()).texels());
  gl::pack(values, false, whole);
  for (std::int64_t length = 1; length <= std::ssize(whole); ++length) {
    std::vector<Texel> banded(whole.size());
    HostTensor back(values.spec());
    for (std::int64_t first = 0; first < std::ssize(whole); first += length) {
      const auto band =
          std::span(banded).subspan(first, std::min(length, std::ssize(whole) - first));
      gl::pack(values, false, band, first);
      gl::unpack(band, false, back, first);
    }
    EXPECT_EQ(banded, whole) << length;
    EXPECT_EQ(back, values) << length;
  }
}

TEST(Layout, CallsAReshapeFreeExactlyWhenNoElementMoves) {
  for (std::int64_t elements = 1; elements <= 48; ++elements) {
    std::vector<Shape> shapes;
    for (std::int64_t rows = 1; rows <= elements; ++rows) {
      for (std::int64_t columns = 1; columns <= elements; ++columns) {
        if (elements % (rows * columns) != 0) continue;
        shapes.push_back({elements / rows / columns, rows, columns});
      }
    }
    for (const Shape& a : shapes) {
      for (const Shape& b : shapes) {
        EXPECT_EQ(gl::same_packing(a, b), slots_of(a) == slots_of(b))
            << to_string(a) << " to " << to_string(b);
      }
    }
  }
}

TEST(Layout, FitsAnyLengthInATextureOfPowerOfTwoWidth) {
  for (const std::int64_t texels : {1, 2, 3, 17, 255, 256, 20011, 65536}) {
    const auto spec = gl::TextureSpec::holding(texels, 256, false);
    EXPECT_TRUE(std::has_single_bit<unsigned>(spec.width));
    EXPECT_LE(std::max(spec.width, spec.all_rows()), 256);
    EXPECT_EQ(std::has_single_bit<unsigned>(spec.all_rows()), spec.height == 256);
    EXPECT_GE(spec.width * spec.height, texels);
    EXPECT_LT(spec.width * spec.height, 2 * texels + 1);
  }
}

TEST(Halves, SurviveARoundTripAndRoundToEven) {
  for (std::uint32_t bits = 0; bits <= 0x7c00; ++bits) {
    ASSERT_EQ(to_half(from_half(bits)), bits);
  }
  EXPECT_EQ(from_half(to_half(2049)), 2048);
  EXPECT_EQ(from_half(to_half(2051)), 2052);
  EXPECT_EQ(from_half(to_half(-1e5)), -inf);
}

TEST(Regions, CoverEachTexelOnceWithinTheBudget) {
  for (const std::int64_t budget : {1, 3, 8, 20, 1000}) {
    std::vector<int> covered(40);
    for (const gl::Region& region : gl::plan_regions(37, 8, budget)) {
      EXPECT_LE(region.texels(), budget);
      for (int i = 0; i < region.texels(); ++i) {
        ++covered.at((region.y + i / region.width) * 8 + region.x + i % region.width);
      }
    }
    covered.resize(37);
    EXPECT_THAT(covered, testing::Each(1)) << budget;
  }
}

}  // namespace
}  // namespace lockstep::test
