// Long sums, where a running total in floats would lose the plain answer.

#include <lockstep/gtest.h>

#include "common/tests/support.h"

namespace lockstep::test {
namespace {

class LongSums : public testing::TestWithParam<std::string> {
 protected:
  static constexpr float tenth = 0.1F;

  Tensor tenths(const Shape& shape) const { return full(engine, shape, tenth); }
  /// A running total of 100,000 tenths is off by 1e-4.
  static void expect_all(const Tensor& got, double wanted) {
    EXPECT_THAT(got, IsCloseTo(filled(got.shape(), static_cast<float>(wanted)), 3e-6, 0));
  }

  std::shared_ptr<Engine> engine = GetParam() == "gl" ? make_gl_engine() : make_cpu_engine();
};

TEST_P(LongSums, AreAccurateAlongAnyAxis) {
  expect_all(mean(tenths({1, 300, 400, 3}), {.axes = {1, 2}}), tenth);
  expect_all(sum(tenths({100'000, 2}), {.axes = {0}}), 1e5 * tenth);
  expect_all(sum(tenths({2, 100'000}), {.axes = {1}}), 1e5 * tenth);
  expect_all(sum(tenths({300, 2, 400}), {.axes = {0, 2}}), 1.2e5 * tenth);
  expect_all(max(cumsum(tenths({100'000}))), 1e5 * tenth);
}

TEST_P(LongSums, AreAccurateInPools) {
  expect_all(avg_pool(tenths({1, 600, 500, 1}), {{600, 500}}), tenth);
  expect_all(avg_pool(tenths({1, 301, 200, 3}), {{300, 200}}), tenth);
}

TEST_P(LongSums, AreAccurateOverManyPassesOfALoop) {
  if (GetParam() == "gl") engine = make_gl_engine(open_gl_device(), {.loop_budget = 2});
  expect_all(avg_pool(tenths({1, 2, 6000, 1}), {{1, 6000}}), tenth);
}

TEST_P(LongSums, AreAccurateInTheGradientsOfPools) {
  constexpr std::int64_t taps = 3000;
  const Tensor dy = tenths({1, 1, taps, 1});
  const Shape image{1, 1, 2 * taps - 1, 1};
  // Every window covers the middle pixel.
  expect_all(max(avg_pool_backprop(dy, {image.dims(), {1, taps}})), tenth);
  const Tensor peak =
      pad(full(engine, {1, 1, 1, 1}, 1), {{{0, 0}, {0, 0}, {taps - 1, taps - 1}, {0, 0}}});
  expect_all(max(max_pool_backprop(dy, peak, {{1, taps}})), taps * double{tenth});
}

TEST_P(LongSums, AreAccurateInSoftmax) {
  const Tensor first_is_larger = pad(full(engine, {1}, 1), {{{0, 100'000}}});
  expect_all(max(softmax(first_is_larger)), 1 / (1 + 1e5 / std::exp(1)));
}

TEST_P(LongSums, LeaveAConstantRowNothingToNormalise) {
  for (const double value : {1234.56, -0.3, 7e8})
    expect_all(layer_norm(full(engine, {2, 768}, value)), 0);
}

INSTANTIATE_TEST_SUITE_P(Engines, LongSums, testing::Values("cpu", "gl"));

}  // namespace
}  // namespace lockstep::test
