#include "engine_gl/tests/support.h"

namespace lockstep::test {
namespace {

using testing::Contains;
using Paths = GlTest;

TEST_F(Paths, EveryOpHasAKernel) {
  for (const Op& op : builtin_ops().all()) EXPECT_TRUE(engine->supports(op)) << op.name;
}

TEST_F(Paths, AReshapeIsAnAliasUnlessElementsMove) {
  const Tensor x = count({4, 2});
  EXPECT_EQ(reshape(x, {2, 2, 2}).storage(), x.storage());
  EXPECT_EQ(engine->take_paths(), (PathCounts{{"reshape.free", 1}}));
  EXPECT_EQ(reshape(x, {2, 4}).read(), counting({2, 4}));
  EXPECT_THAT(paths(), ElementsAre("reshape.repack"));
}

TEST_F(Paths, ARepackCanBeForced) {
  configure({.reshape_path = ReshapePath::repack});
  EXPECT_EQ(reshape(count({4, 2}), {2, 2, 2}).read(), counting({2, 2, 2}));
  EXPECT_THAT(paths(), ElementsAre("reshape.repack"));
}

TEST_F(Paths, AMatmulTakesTheVectorPathAboveTheThreshold) {
  EXPECT_THAT(numbers_of(matmul(count({1, 1000}), ones({1000, 1}))), ElementsAre(500500));
  EXPECT_THAT(paths(), ElementsAre("matmul.packed"));
  EXPECT_THAT(numbers_of(matmul(count({1, 1001}), ones({1001, 1}))), ElementsAre(501501));
  EXPECT_THAT(paths(), Contains("matmul.vector"));
  EXPECT_THAT(numbers_of(matmul(ones({2, 1001}), ones({1001, 2}))), testing::Each(1001));
  EXPECT_THAT(paths(), ElementsAre("matmul.packed"));
}

TEST_F(Paths, EitherMatmulCanBeForced) {
  configure({.matmul_path = MatmulPath::vector});
  EXPECT_THAT(numbers_of(matmul(count({1, 3}), count({3, 2}))), ElementsAre(22, 28));
  EXPECT_THAT(paths(), Contains("matmul.vector"));
  configure({.matmul_path = MatmulPath::packed});
  EXPECT_THAT(numbers_of(matmul(ones({2000}), ones({2000}))), ElementsAre(2000));
  EXPECT_THAT(paths(), Contains("matmul.packed"));
}

TEST_F(Paths, AnOddWidthPointwiseConvIsOneDrawAndNoRepack) {
  configure({.stage = Stage::fragment, .poison = true});
  const Tensor x = count({2, 3, 1});
  const Tensor y = conv2d(x, ones({1, 1, 1, 1}));
  EXPECT_EQ(engine->take_paths(),
            (PathCounts{{"conv.pointwise_odd", 1}, {"draw.fragment", 1}, {"matmul.packed", 1}}));
  EXPECT_EQ(y.read(), counting({2, 3, 1}));
  EXPECT_EQ(x.read(), counting({2, 3, 1}));
}

TEST_F(Paths, ConvPicksByFilterGroupsAndRoom) {
  conv2d(count({2, 4, 3}), count({1, 1, 3, 4}));
  EXPECT_THAT(paths(), ElementsAre("conv.pointwise", "matmul.packed", "reshape.free"));
  conv2d(count({4, 4, 2}), count({3, 3, 2, 4}));
  EXPECT_THAT(paths(), Contains("conv.im2col"));
  conv2d(count({4, 4, 2}), count({3, 3, 1, 4}), {.groups = 2});
  EXPECT_THAT(paths(), ElementsAre("conv.direct"));
  configure({.max_texture_size = 8});
  conv2d(count({4, 4, 2}), count({3, 3, 2, 4}), {.padding = Padding::same()});
  EXPECT_THAT(paths(), ElementsAre("conv.direct"));
}

TEST_F(Paths, EveryConvPathCanBeForcedAndAgrees) {
  for (const ConvPath path : {ConvPath::pointwise, ConvPath::pointwise_odd, ConvPath::im2col,
                              ConvPath::direct, ConvPath::tiled}) {
    configure({.poison = true, .conv_path = path});
    EXPECT_THAT(numbers_of(conv2d(count({2, 1, 3}), count({1, 1, 3, 1}))), ElementsAre(14, 32));
    EXPECT_THAT(paths(), Contains("conv." + std::string(name_of(path))));
  }
}

TEST_F(Paths, LargeProductsAreTiledInEitherStage) {
  const auto multiply = [&] {
    EXPECT_THAT(numbers_of(matmul(ones({67, 69}), ones({69, 71}))), testing::Each(69));
  };
  multiply();
  EXPECT_THAT(paths(), ElementsAre("matmul.tiled"));
  configure({.stage = Stage::fragment});
  multiply();
  EXPECT_THAT(paths(), ElementsAre("matmul.tiled"));
}

TEST_F(Paths, StripsAndRowsOfTapsGiveWhatThePlainKernelsGive) {
  const auto results = [&] {
    return std::array{matmul(ones({1, 301}), count({2, 301, 19})).read(),
                      matmul(count({2, 19, 301}), ones({301, 1})).read(),
                      conv2d(count({5, 21, 3}), count({2, 3, 3, 9}), {.strides = {1, 2}}).read()};
  };
  configure({.matmul_path = MatmulPath::packed, .conv_path = ConvPath::direct});
  const std::array plain = results();
  configure({.tile_work = 0, .poison = true, .matmul_path = MatmulPath::vector});
  EXPECT_EQ(results(), plain);
  if (shared_device()->info().hardware || !shared_device()->info().has_compute) return;
  EXPECT_THAT(paths(), testing::IsSupersetOf({"matmul.strips", "conv.three_taps"}));
}

TEST_F(Paths, AColumnOfPixelsIsConvolvedAsALine) {
  const auto result = [&] {
    return conv2d(count({2, 9, 1, 3}), count({3, 1, 3, 5}), {.strides = {2, 1}}).read();
  };
  const HostTensor upright = result();
  EXPECT_THAT(paths(), testing::Not(testing::Contains("conv.column")));
  configure({.tile_work = 0, .poison = true});
  EXPECT_EQ(result(), upright);
  EXPECT_THAT(paths(), testing::Contains("conv.column"));
}

TEST_F(Paths, ACompiledPictureIsReadInPlanesAndItsWeightsAreRemadeOnTheHost) {
  configure({.tile_work = 0, .poison = true});
  Graph graph;
  const auto weights = [&](const Shape& shape) {
    return graph.add_input(Graph::Input::constant("", counting(shape)));
  };
  const Graph::Id x = graph.add_input(Graph::Input::holding("x", counting({2, 3, 5, 7})));
  const Graph::Id picture = graph.add_step({"transpose", {x}, {{"perm", List{0, 2, 3, 1}}}});
  const Graph::Id features = graph.add_step({"conv2d", {picture, weights({2, 2, 3, 3})}});
  graph.add_output(
      graph.add_step({"depthwise_conv2d", {features, weights({2, 2, 3, 1})}, {}, "y"}));
  const HostTensor compiled = compile(graph, engine)().at("y").read();
  EXPECT_THAT(paths(), testing::AllOf(Contains("conv.planes"), Contains("weights.reshaped"),
                                      testing::Not(Contains("move.strided"))));
  EXPECT_EQ(compiled, graph.run(engine).at("y").read());
}

TEST_F(Paths, ALargeConvNeedsNoPatchMatrix) {
  const Tensor x = ones({19, 19, 17});
  const Tensor w = ones({3, 3, 17, 9});
  const Tensor y = conv2d(x, w);
  EXPECT_THAT(numbers_of(y), testing::Each(9 * 17));
  std::vector<std::string> wanted{"conv.tiled"};
  if (!shared_device()->info().hardware) wanted.emplace_back("conv.three_taps");
  EXPECT_THAT(paths(), testing::UnorderedElementsAreArray(wanted));
  EXPECT_EQ(engine->memory().peak_bytes, engine->memory().live.bytes);
}

TEST_F(Paths, OnlyLargeWorkThatRepeatsIsBaked) {
  const auto is_baked = [&](const Tensor& x) {
    EXPECT_EQ(numbers_of(neg(x)).back(), -x.shape().elements());
    return engine->take_paths().contains("draw.baked");
  };
  const Tensor small = count({5, 5});
  const Tensor large = count({600, 600});
  const Tensor other = count({600, 602});
  EXPECT_THAT((std::array{is_baked(small), is_baked(small), is_baked(large), is_baked(other),
                          is_baked(large)}),
              ElementsAre(false, false, false, false, true));
}

TEST_F(Paths, ADrawThatRecursWithinOneCallIsNotBaked) {
  const Tensor x = count({600, 600});
  layer_norm(x);
  EXPECT_FALSE(engine->take_paths().contains("draw.baked"));
  layer_norm(x);
  EXPECT_TRUE(engine->take_paths().contains("draw.baked"));
}

TEST_F(Paths, LightOpsOfOneKindShareAProgram) {
  const Tensor x = count({3});
  add(x, x);
  const std::int64_t built = engine->compiled_programs();
  EXPECT_THAT(numbers_of(mul(x, x)), ElementsAre(1, 4, 9));
  EXPECT_THAT(numbers_of(sub(x, x)), ElementsAre(0, 0, 0));
  EXPECT_EQ(engine->compiled_programs(), built);
}

TEST_F(Paths, LongLoopsRunInPasses) {
  EXPECT_THAT(numbers_of(sum(ones({7, 5}))), ElementsAre(35));
  EXPECT_THAT(paths(), Contains("reduce.passes"));
  configure({.loop_budget = 2, .poison = true});
  EXPECT_THAT(numbers_of(matmul(ones({2, 9}), ones({9, 2}))), testing::Each(9));
  EXPECT_THAT(paths(), Contains("loop.passes"));
}

TEST_F(Paths, NewShapesNeedNoNewProgram) {
  const auto work = [&](std::int64_t size) {
    sum(add(matmul(count({size, 3}), count({2, 3, size})), count({size})), {.axes = Dims{1}});
  };
  work(3);
  const std::int64_t compiled = shared_device()->programs().compiled();
  for (std::int64_t size = 4; size < 12; ++size) work(size);
  EXPECT_EQ(shared_device()->programs().compiled(), compiled);
}

}  // namespace
}  // namespace lockstep::test
