#include "engine_gl/planning/textures.h"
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

TEST_F(Memory, AnUploadDoesNotOvertakeTheDrawsThatReadItsTexture) {
  configure({});
  const auto negated = [&](double value) { return neg(engine->upload(filled({64, 64}, value))); };
  const std::array results{negated(1), negated(2), negated(3)};
  for (int i = 0; i < 3; ++i) EXPECT_THAT(numbers_of(results.at(i)), testing::Each(-1 - i));
}

/// x times a constant, twice.
Graph products_with(const HostTensor& weights) {
  Graph graph;
  const Graph::Id x = graph.add_input({"x", weights.spec(), Graph::Random{1}});
  const Graph::Id w = graph.add_input(Graph::Input::constant("w", weights));
  graph.add_output(graph.add_step({"matmul", {graph.add_step({"matmul", {x, w}}), w}, {}, "y"}));
  return graph;
}

TEST_F(Memory, WeightsAreHeldOnceAndInHalvesOnlyIfAsked) {
  const HostTensor floats = *Graph::Input{"", {{128, 128}}, Graph::Random{2}}.values();
  HostTensor halves = floats;
  for (float& value : halves.values<float>()) value = from_half(to_half(value));
  const std::int64_t bytes = floats.spec().bytes();
  const auto expect = [&](const HostTensor& weights, const CompileOptions& options,
                          std::int64_t held, const HostTensor& acting) {
    engine->reset_peak();
    const Compiled compiled = compile(products_with(weights), engine, options);
    // The weights, the value between the products, and stand-ins for the input and the output.
    EXPECT_EQ(engine->memory().peak_bytes, held + 3 * bytes);
    EXPECT_EQ(compiled().at("y").read(), products_with(acting).run(engine).at("y").read());
  };
  if (!shared_device()->info().has_compute) GTEST_SKIP() << "its tiles take further textures";
  configure({});
  expect(halves, {}, bytes, halves);
  expect(floats, {.half_weights = true}, bytes / 2, halves);
  configure({.weight_storage = Precision::f16});
  expect(halves, {}, bytes / 2, halves);
  expect(floats, {}, bytes, floats);
  HostTensor large = floats;
  large.set(5, 1e5);
  expect(large, {.half_weights = true}, bytes, large);
}

TEST(Textures, AreSharedInTheBetterOrderAndWithOutputs) {
  const auto need = [](std::int64_t texels, int first, int last) {
    return gl::TextureNeed{texels, false, first, last, 4, false, last == INT32_MAX};
  };
  // By size, the third would find both large textures taken.
  EXPECT_THAT(gl::plan_textures({need(9, 0, 1), need(8, 1, 2), need(8, 2, 3), need(9, 3, 4)}),
              ElementsAre(0, 3, 0, 3));
  EXPECT_THAT(gl::plan_textures({need(8, 0, 1), need(9, 1, 2), need(8, 2, INT32_MAX)}),
              ElementsAre(2, 1, 2));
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
