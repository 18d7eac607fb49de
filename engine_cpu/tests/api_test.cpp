// Each typed function reaches the op of its name, with its operands in the right order.

#include <lockstep/cpu.h>

#include "common/tests/support.h"

namespace lockstep::test {
namespace {

class Api : public testing::Test {
 protected:
  Tensor of(const Shape& shape, std::initializer_list<float> values) {
    return engine->upload(HostTensor(shape, values));
  }
  Tensor count(const Shape& shape) { return engine->upload(counting(shape)); }

  std::shared_ptr<Engine> engine = make_cpu_engine();
};

TEST_F(Api, Elementwise) {
  const Tensor x = of({4}, {-2.5, -0.5, 1.5, 7});
  EXPECT_THAT(numbers_of(round(x)), ElementsAre(-2, 0, 2, 7));
  EXPECT_THAT(numbers_of(clip(x, {.max = 1})), ElementsAre(-2.5, -0.5, 1, 1));
  EXPECT_THAT(numbers_of(leaky_relu(x, {2})), ElementsAre(-5, -1, 1.5, 7));
  EXPECT_THAT(numbers_of(mod(x, of({}, {2}))), ElementsAre(1.5, 1.5, 1.5, 1));
  EXPECT_THAT(numbers_of(where(less(x, count({})), neg(x), x)), ElementsAre(2.5, 0.5, 1.5, 7));
  EXPECT_THAT(numbers_of(cast(of({3}, {nan, -inf, -1.9F}), DType::int32)),
              ElementsAre(0, INT32_MIN, -1));
}

TEST_F(Api, QuantisedWeights) {
  const auto integers = [&](const Shape& shape, std::initializer_list<std::int32_t> values) {
    return engine->upload(HostTensor(shape, values));
  };
  EXPECT_THAT(numbers_of(dequantise(integers({1, 1}, {0xf90}), of({1, 1}, {2}), {}, {.length = 3})),
              ElementsAre(-16, 2, 14));
  EXPECT_THAT(
      numbers_of(dequantise(integers({1, 1}, {-1}), of({1, 1}, {2}), of({1, 1}, {5}), {8, 4, 1})),
      ElementsAre(500));
  // Two such products are beyond 16 bits.
  const Tensor x = integers({1, 1, 3}, {255, 255, 1});
  const Tensor words = integers({1, 1}, {0x55fe7f7f});
  EXPECT_THAT(numbers_of(integer_matmul(x, words)), ElementsAre(2 * 255 * 127 - 2));
  EXPECT_THAT(numbers_of(integer_conv2d(x, reshape(words, {1, 1, 1, 1}), integers({}, {255}),
                                        of({1}, {3}), {.padding = {1, 0, 0, 0}, .factor = 0.5})),
              ElementsAre(0, 762));
}

TEST_F(Api, ReductionsAndNorms) {
  const Tensor x = of({2, 2}, {3, 1, 5, nan});
  EXPECT_THAT(numbers_of(argmin(x)), ElementsAre(1, 1));
  EXPECT_THAT(numbers_of(max(x, {.axes = Dims{0}})), ElementsAre(5, testing::IsNan()));
  EXPECT_THAT(numbers_of(cumsum(count({3}), {.exclusive = true, .reverse = true})),
              ElementsAre(5, 3, 0));
  EXPECT_THAT(numbers_of(softmax(of({3}, {9, -inf, 9}))), ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(numbers_of(batch_norm(count({2}), count({}), of({}, {4}), {}, of({}, {10}), {0})),
              ElementsAre(10, 10.5));
  EXPECT_THAT(numbers_of(layer_norm(count({2}), of({}, {3}), {}, {.epsilon = 0})),
              ElementsAre(-3, 3));
}

TEST_F(Api, WindowsAndTheirGradients) {
  const Tensor x = count({1, 3, 1});
  const Tensor dy = of({1, 2, 1}, {10, 100});
  const Tensor w = count({1, 2, 1, 1});
  EXPECT_THAT(numbers_of(depthwise_conv2d(x, w)), ElementsAre(5, 8));
  EXPECT_THAT(numbers_of(conv2d_transpose(dy, w, {{1, 3, 1}})), ElementsAre(10, 120, 200));
  EXPECT_THAT(numbers_of(conv2d_backprop_filter(x, dy, {{1, 2, 1, 1}})), ElementsAre(210, 320));
  EXPECT_THAT(numbers_of(min_pool(x, {{1, 2}})), ElementsAre(1, 2));
  EXPECT_THAT(numbers_of(max_pool_backprop(dy, x, {{1, 2}})), ElementsAre(0, 10, 100));
  EXPECT_THAT(numbers_of(avg_pool_backprop(dy, {{1, 3, 1}, {1, 2}})), ElementsAre(5, 55, 50));
  EXPECT_THAT(numbers_of(resize_bilinear(x, {{1, 5}, true})), ElementsAre(1, 1.5, 2, 2.5, 3));
}

TEST_F(Api, Movement) {
  const Tensor x = count({3});
  EXPECT_THAT(numbers_of(slice(x, {{-1}, {std::nullopt}, SliceBounds{-2}})), ElementsAre(3, 1));
  EXPECT_THAT(numbers_of(pad(x, {{{2, 1}}, PadMode::reflect})), ElementsAre(3, 2, 1, 2, 3, 2));
  EXPECT_THAT(numbers_of(concat({reverse(x), tile(count({1}), {2})})), ElementsAre(3, 2, 1, 1, 1));
  EXPECT_THAT(numbers_of(gather(x, engine->upload(HostTensor({3}, {-1, 3, 0})))),
              ElementsAre(3, 0, 1));
  EXPECT_THAT(message_of([] { concat({}); }), HasSubstr("holds no tensor"));
}

TEST_F(Api, Indexing) {
  const Tensor x = count({2, 2});
  const Tensor indices = engine->upload(HostTensor({2, 2}, {1, -1, 2, 0}));
  const Tensor updates = of({2, 2}, {10, 20, 30, 40});
  EXPECT_THAT(numbers_of(gather_elements(x, indices, {1})), ElementsAre(2, 2, 0, 3));
  EXPECT_THAT(numbers_of(gather_nd(x, indices)), ElementsAre(4, 0));
  EXPECT_THAT(numbers_of(scatter_elements(x, indices, updates, {1})), ElementsAre(1, 20, 40, 4));
  EXPECT_THAT(numbers_of(scatter_nd(x, indices, count({2}), {ScatterReduction::add})),
              ElementsAre(1, 2, 3, 5));
  EXPECT_THAT(message_of([&] { scatter_nd(x, indices, updates); }),
              HasSubstr("the updates must have the shape [2]"));
}

TEST_F(Api, TopKRanksNanHighestAndTiesByPosition) {
  const Tensor x = of({5}, {0, inf, nan, -0.0F, nan});
  EXPECT_THAT(numbers_of(top_k_positions(x, {5})), ElementsAre(2, 4, 1, 0, 3));
  EXPECT_THAT(numbers_of(top_k_positions(x, {.k = 4, .largest = false})), ElementsAre(0, 3, 1, 2));
  EXPECT_THAT(numbers_of(top_k(count({3}), {2})), ElementsAre(3, 2));
  EXPECT_THAT(message_of([&] { top_k(x, {6}); }), HasSubstr("k is 6"));
}

}  // namespace
}  // namespace lockstep::test
