#include "engine_gl/tests/support.h"
#include "engine_gl/workspace.h"

namespace lockstep::test {
namespace {

using Memory = GlTest;

TEST_F(Memory, AReleasedTextureIsUsedAgain) {
  count({4, 4});
  EXPECT_EQ(engine->memory().pooled, (Usage{1, 64}));
  const Tensor x = count({2, 8});
  EXPECT_EQ(engine->memory().pooled, Usage{});
  EXPECT_EQ(engine->memory().live, (Usage{1, 64}));
}

TEST_F(Memory, ThePoolStaysWithinItsLimit) {
  configure({.pool_bytes = 1000});
  for (std::int64_t size = 1; size < 40; ++size) {
    count({size, size});
    ASSERT_LE(engine->memory().pooled.bytes, 1000);
  }
  EXPECT_GT(engine->memory().pooled.bytes, 0);
  EXPECT_EQ(engine->memory().live, Usage{});
}

TEST_F(Memory, AViewKeepsItsTextureOutOfThePool) {
  const Tensor view = reshape(count({2, 2}), {1, 2, 2});
  const Tensor other = ones({2, 2});
  EXPECT_EQ(view.read(), counting({1, 2, 2}));
}

TEST_F(Memory, PoisonFillsThePaddingAndNothingElse) {
  const Tensor y = relu(count({1}));
  std::array<gl::Texel, 1> texel{};
  shared_device()->read(gl::Packed::of(y).storage->texture(), texel);
  const auto lanes = std::bit_cast<std::array<float, 4>>(texel[0]);
  EXPECT_THAT(lanes, ElementsAre(1, testing::IsNan(), testing::IsNan(), inf));
}

TEST_F(Memory, WhatCannotFitSaysWhatWasNeededAndLeaksNothing) {
  configure({.max_texture_size = 4});
  const Tensor column = count({16, 1});
  const Tensor row = count({16});
  const Usage before = engine->memory().live;
  EXPECT_EQ(message_of<LimitError>([&] { add(column, row); }),
            "float32[16,16] needs 64 texels, but the largest texture has 16 (4 by 4)");
  EXPECT_EQ(engine->memory().live, before);
  EXPECT_THAT(numbers_of(sum(row)), ElementsAre(136));
}

TEST(ProgramCache, DropsTheProgramUsedLongestAgo) {
  const gl::Context::Visit visit(shared_device()->context());
  gl::ProgramCache cache(shared_device()->context(), {"", ""}, 2);
  const auto compiled_after = [&](const char* expression) {
    cache.get({"elementwise", {{"EXPRESSION", expression}}, {{"x", gl::Lane::float32}}});
    return cache.compiled();
  };
  EXPECT_EQ(compiled_after("x"), 1);
  EXPECT_EQ(compiled_after("-x"), 2);
  EXPECT_EQ(compiled_after("x"), 2);
  EXPECT_EQ(compiled_after("x + x"), 3);
  EXPECT_EQ(compiled_after("x"), 3);
  EXPECT_EQ(compiled_after("-x"), 4);
  EXPECT_EQ(cache.size(), 2);
}

}  // namespace
}  // namespace lockstep::test
