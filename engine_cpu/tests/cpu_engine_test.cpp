#include <filesystem>

#include <lockstep/cpu.h>

#include "common/tests/fork.h"
#include "common/tests/support.h"

namespace lockstep::test {
namespace {

class Cpu : public testing::Test {
 protected:
  Tensor count(const Shape& shape) { return engine->upload(counting(shape)); }

  std::shared_ptr<Engine> engine = make_cpu_engine();
};

TEST_F(Cpu, HasEveryOp) {
  for (const Op& op : builtin_ops().all()) EXPECT_TRUE(engine->supports(op)) << op.name;
}

TEST_F(Cpu, MultipliesWithAFusedBiasAndActivation) {
  const Tensor bias = engine->upload(HostTensor({2}, {-30.0F, 0.0F}));
  const Tensor y = matmul(count({2, 3}), count({3, 2}), {.activation = Activation::relu}, {bias});
  EXPECT_THAT(numbers_of(y), ElementsAre(0, 28, 19, 64));
}

TEST_F(Cpu, ConvolvesByIm2colAndFreesThePatches) {
  const Tensor x = count({2, 3, 1});
  const Tensor w = count({2, 2, 1, 1});
  const Usage before = engine->memory().live;
  const Tensor y = conv2d(x, w);
  EXPECT_THAT(numbers_of(y), ElementsAre(37, 47));
  EXPECT_TRUE(engine->take_paths().contains("conv.im2col"));
  EXPECT_EQ(engine->memory().live - before, (Usage{1, 8}));
  EXPECT_GT(engine->memory().peak_bytes, engine->memory().live.bytes);
}

TEST_F(Cpu, StartsNewThreadsAfterAFork) {
  engine = make_cpu_engine({.threads = 3});
  Tensor ones = engine->upload(filled({256, 256}, 1));
  const auto multiply = [&] { EXPECT_THAT(numbers_of(min(matmul(ones, ones))), ElementsAre(256)); };
  const auto destroy = [&] {
    ones = {};
    engine.reset();
  };
  multiply();
  EXPECT_TRUE(passes_in_a_child(destroy));
  EXPECT_TRUE(passes_in_a_child([&] {
    multiply();
    EXPECT_GE(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}), 3);
    destroy();
  }));
  multiply();
}

TEST_F(Cpu, KeepsTheSubnormalTailOfASoftmax) {
  const Tensor x = engine->upload(HostTensor({4}, {0.0F, -100.0F, -104.0F, -INFINITY}));
  EXPECT_THAT(numbers_of(softmax(x)), ElementsAre(1, 27 * 0x1p-149, 0, 0));
}

TEST_F(Cpu, SharesOnlyLargeWorkAmongThreads) {
  engine = make_cpu_engine({.threads = 3});
  sum(count({100, 100}));
  EXPECT_FALSE(engine->take_paths().contains("threads"));
  EXPECT_THAT(numbers_of(sum(engine->upload(filled({999, 1001}, 1)))), ElementsAre(999'999));
  EXPECT_TRUE(engine->take_paths().contains("threads"));
}

TEST_F(Cpu, KeepsLargeBuffersUpToItsLimit) {
  engine = make_cpu_engine({.pool_bytes = 100'000});
  count({20'000});
  EXPECT_EQ(engine->memory().pooled, (Usage{1, 80'000}));
  count({10'000});
  EXPECT_EQ(engine->memory().pooled, (Usage{1, 40'000}));
  const Tensor again = count({100, 100});
  EXPECT_EQ(engine->memory().pooled, Usage{});
}

TEST_F(Cpu, WrapsIntegers) {
  const Tensor largest = engine->upload(HostTensor({2}, {INT32_MAX, 17378479}));
  EXPECT_THAT(numbers_of(add(largest, largest)), ElementsAre(-2, 34756958));
}

TEST_F(Cpu, CountsAViewAsATensorButNotAsAnAllocation) {
  Tensor x = count({2, 3});
  const Tensor view = reshape(x, {3, 2});
  EXPECT_EQ(engine->memory().tensors, (Usage{2, 48}));
  EXPECT_EQ(engine->memory().live, (Usage{1, 24}));
  x = {};
  EXPECT_EQ(engine->memory().tensors, (Usage{1, 24}));
  EXPECT_THAT(numbers_of(view), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(Cpu, LivesAsLongAsItsTensors) {
  const Tensor x = count({2});
  engine.reset();
  EXPECT_THAT(numbers_of(sum(x)), ElementsAre(3));
}

TEST_F(Cpu, RefusesAnotherEnginesTensorAndAnEmptyHandle) {
  const Tensor foreign = make_cpu_engine()->upload(counting({2}));
  EXPECT_THAT(message_of([&] { add(count({2}), foreign); }), HasSubstr("different engines"));
  EXPECT_THAT(message_of([&] { exp(Tensor()); }), HasSubstr("holds no tensor"));
  EXPECT_EQ(engine->memory().live, Usage{});
}

}  // namespace
}  // namespace lockstep::test
