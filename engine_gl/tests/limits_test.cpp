// The limits of a device are the engine's problem, not the caller's.

#include "engine_gl/device/device.h"
#include "engine_gl/tests/support.h"

namespace lockstep::test {
namespace {

using testing::Contains;
using testing::Each;
using Limits = GlTest;

TEST_F(Limits, IndicesStayExactBeyondWhatAFloatCounts) {
  configure({});
  constexpr std::int64_t side = 4099;  // A prime, whose square is above 2^24.
  const Tensor line = engine->upload(counting({side}, DType::int32));
  const Tensor rows = mul(reshape(line, {side, 1}), engine->upload(HostTensor({}, {10'000})));
  const Tensor flat = reshape(add(rows, line), {-1});
  EXPECT_THAT(numbers_of(slice(flat, {{-3}, {std::nullopt}})),
              ElementsAre(40'994'097, 40'994'098, 40'994'099));
  EXPECT_THAT(numbers_of(argmax(flat)), ElementsAre(side * side - 1));
}

TEST_F(Limits, AMillionTermsAreAllAdded) {
  constexpr std::int64_t length = 1'000'003;
  for (const MatmulPath path : {MatmulPath::vector, MatmulPath::packed}) {
    configure({.matmul_path = path});
    const Tensor x = ones({length});
    EXPECT_THAT(numbers_of(matmul(x, x)), ElementsAre(length));
    EXPECT_THAT(numbers_of(sum(x)), ElementsAre(length));
  }
}

TEST_F(Limits, AWindowMayBeLargerThanTheDriversLoopCap) {
  const Tensor x = count({301, 301, 1});
  EXPECT_THAT(numbers_of(max_pool(x, {.window = {301, 301}})), ElementsAre(90601));
  EXPECT_THAT(numbers_of(max_pool_positions(x, {.window = {301, 301}})), ElementsAre(90600));
  EXPECT_THAT(numbers_of(conv2d(ones({301, 301, 1}), ones({301, 301, 1, 1}))), ElementsAre(90601));
  EXPECT_THAT(paths(), Contains("loop.passes"));
}

TEST_F(Limits, AHugeBorderCostsNothing) {
  const AvgPoolOptions everything{.window = {40'000, 40'000}, .padding = Padding::same()};
  EXPECT_THAT(numbers_of(avg_pool(count({2, 2, 1}), everything)), Each(2.5));
  EXPECT_THAT(paths(), ElementsAre("pool.forward"));
}

TEST_F(Limits, ConcatTakesMoreOperandsThanThereAreSamplers) {
  std::vector<Tensor> parts;
  for (int i = 1; i <= 150; ++i) parts.push_back(engine->upload(HostTensor({1}, {i})));
  EXPECT_EQ(concat(parts).read(), counting({150}, DType::int32));
}

TEST_F(Limits, SixteenElementsOfAnyShapeFitATextureOfFour) {
  configure({.max_texture_size = 4, .poison = true});
  const Tensor column = count({16, 1, 1});
  EXPECT_EQ(reshape(column, {16}).read(), counting({16}));
  EXPECT_THAT(numbers_of(argmax(column, {.axis = 0})), ElementsAre(15));
  const Conv2dOptions same{.padding = Padding::same()};
  EXPECT_EQ(numbers_of(conv2d(column, ones({15, 1, 1, 1}), same)).front(), 36);
}

TEST_F(Limits, EmptyTensorsNeedNoTexture) {
  EXPECT_THAT(numbers_of(matmul(ones({2, 0}), ones({0, 2}))), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(numbers_of(logsumexp(ones({0}))), ElementsAre(-inf));
  EXPECT_EQ(concat({ones({0, 4}), ones({0, 4})}).storage(), nullptr);
}

TEST_F(Limits, ALargeDrawIsSplitUnderTheWorkBudget) {
  configure({.work_budget = 64, .poison = true});
  EXPECT_THAT(numbers_of(matmul(ones({31, 9}), ones({9, 33}))), Each(9));
  EXPECT_TRUE(engine->take_paths().contains("draw.split"));
}

TEST_F(Limits, AHeavyKernelIsSplitSoonerThanALightOne) {
  configure({.work_budget = 512});
  const Tensor x = ones({32, 32});
  cast(x, DType::int32);
  EXPECT_FALSE(engine->take_paths().contains("draw.split"));
  tan(x);
  EXPECT_TRUE(engine->take_paths().contains("draw.split"));
}

TEST_F(Limits, AProfileHoldsTheEngineToALesserDevice) {
  configure({.profile = Profile::es3_minimum});
  EXPECT_EQ(engine->info().promises.elements, 2048 * 2048);
  EXPECT_THAT(engine->info().paths, testing::Not(Contains("draw.compute")));
  EXPECT_THROW(configure({.stage = Stage::compute, .profile = Profile::es3_minimum}), Unsupported);
  configure({.profile = Profile::raspberry_pi_4});
  EXPECT_THAT(message_of<LimitError>([&] {
                broadcast_to(ones({}), {8194, 8194});
              }),
              HasSubstr("4096 by 4096"));
}

TEST_F(Limits, HalfStorageHalvesTheBytesAndSumsInFullPrecision) {
  configure({.storage = Precision::f16});
  const Tensor x = engine->upload(filled({256, 256}, 3));
  EXPECT_EQ(engine->memory().live.bytes, 2 * 256 * 256);
  EXPECT_THAT(numbers_of(mean(x)), ElementsAre(3));
  EXPECT_THAT(numbers_of(engine->upload(HostTensor({}, {17378479}))), ElementsAre(17378479));
}

TEST(Renderers, AreSoftwareBehindWslAndVirglToo) {
  for (const char* name : {"D3D12 (Microsoft Basic Render Driver)",
                           "virgl (LLVMPIPE (LLVM 19.1.7, 256 bits))", "zink (llvmpipe)"})
    EXPECT_TRUE(is_software(name)) << name;
  for (const char* name : {"D3D12 (AMD Radeon RX 5700 XT)", "virgl (Mali-G52)", "V3D 4.2"})
    EXPECT_FALSE(is_software(name)) << name;
}

TEST(Models, OutliveADriverUpdateButNotAChangeOfHardware) {
  EXPECT_EQ(model_of("llvmpipe (LLVM 15.0.6, 256 bits)"), "llvmpipe (LLVM)");
  EXPECT_EQ(model_of("AMD Radeon RX 6800 (navi21, LLVM 15.0.7, DRM 3.49, 6.1.0-18-amd64)"),
            "AMD Radeon RX 6800 (navi21, LLVM, DRM)");
  for (const char* name : {"V3D 4.2", "zink (NVIDIA GeForce RTX 3060)", "Mali-G52 r1 (Panfrost)"})
    EXPECT_EQ(model_of(name), name);
}

}  // namespace
}  // namespace lockstep::test
