// Quantised weights stay packed, and give what their floats would.

#include "common/base/split_mix.h"
#include "common/tensor/rounding.h"
#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

using testing::Contains;
using testing::Not;

constexpr int UINT4 = 21;
constexpr int INT4 = 22;

/// A model from x to y, with random weights.
class QuantisedModel {
 public:
  /// Adds `name`, whose scales have that shape.
  QuantisedModel& weights(const std::string& name, int type, const Shape& shape,
                          const Shape& scales, bool has_zeros, const std::string& attributes) {
    constant(name + "q", type, shape);
    constant(name + "s", FLOAT, scales);
    std::vector inputs{name + "q", name + "s"};
    if (has_zeros) constant(inputs.emplace_back(name + "z"), type, scales);
    return then(node("DequantizeLinear", inputs, name, attributes));
  }
  /// Adds `r`, which is x on a grid of that type.
  QuantisedModel& rounded_input(int type) {
    constant("z", type, {});
    return then("initializer {name: 's' data_type: 1 float_data: 0.0078125} " +
                node("QuantizeLinear", {"x", "s", "z"}, "q") +
                node("DequantizeLinear", {"q", "s", "z"}, "r"));
  }
  QuantisedModel& constant(const std::string& name, int type, const Shape& shape) {
    const std::int64_t count = shape.elements();
    std::string bytes;
    for (std::int64_t i = 0; i < (type >= UINT4 ? (count + 1) / 2 : count); ++i) {
      const auto scale = static_cast<float>(0.0005 + 0.0005 * numbers_.unit());
      bytes += type == FLOAT ? std::string(std::bit_cast<std::array<char, 4>>(scale).data(), 4)
                             : std::string(1, static_cast<char>(numbers_.next()));
    }
    onnx::TensorProto tensor;
    tensor.set_name(name);
    tensor.set_data_type(type);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.set_raw_data(bytes);
    return then("initializer {" + tensor.ShortDebugString() + "} ");
  }
  QuantisedModel& then(const std::string& text) {
    text_ += text;
    return *this;
  }

  Model for_input(const Shape& x) const {
    return Model::from_bytes(
        model_bytes(port("input", "x", FLOAT, x.dims()) + "output {name: 'y'} " + text_, 21));
  }

 private:
  SplitMix numbers_{1};
  std::string text_;
};

std::string integer(const char* name, int value) {
  return attribute(name, fmt::format("i: {}", value));
}

class QuantisedModels : public testing::TestWithParam<std::string> {
 protected:
  /// Compares it with an import that keeps each node as it is. Gives the ops of the usual import.
  std::set<std::string> ops_of(const QuantisedModel& parts, const Shape& shape) const {
    Model model = parts.for_input(shape);
    // Halves, so that every engine puts them on the same places of a grid.
    HostTensor values = *Graph::Input{"", {shape}, Graph::Random{7}}.values();
    round_to(ElementType::float16, values.values<float>());
    const Graph::Input x = Graph::Input::holding("x", values);
    const auto cpu = make_cpu_engine();
    const ModelGraph plain = model.import(cpu, {x}, {}, IdleNodes::kept);
    const Tensor wanted = plain.graph.run(cpu).at(plain.graph.name_of(plain.outputs[0].value));
    const double tolerance = max(abs(wanted)).read().at(0) * (GetParam() == "halves" ? 4e-3 : 1e-5);
    const auto is_right = testing::Pointwise(testing::DoubleNear(tolerance), numbers_of(wanted));
    EXPECT_THAT(numbers_of(model(engine->upload(*x.values()))), is_right);

    const ModelGraph packed = model.import(cpu, {x});
    EXPECT_THAT(
        numbers_of(packed.graph.run(engine).at(packed.graph.name_of(packed.outputs[0].value))),
        is_right);
    std::set<std::string> ops;
    for (const Graph::Step& step : packed.graph.steps()) ops.insert(step.op);
    return ops;
  }

  std::shared_ptr<Engine> engine =
      GetParam() == "cpu"       ? make_cpu_engine()
      : GetParam() == "hostile" ? make_gl_engine(open_gl_device({"hostile"}))
                                : make_gl_engine(open_gl_device(), {.storage = Precision::f16});
};

INSTANTIATE_TEST_SUITE_P(Engines, QuantisedModels, testing::Values("cpu", "hostile", "halves"),
                         [](const auto& each) { return each.param; });

TEST_P(QuantisedModels, DequantiseTheirWeightsInTheMatmul) {
  const std::string product = node("MatMul", {"x", "w"}, "y");
  for (const int type : {int{INT8}, int{UINT8}, INT4, UINT4}) {
    for (const bool zeros : {false, true}) {
      SCOPED_TRACE(fmt::format("type {}, zeros {}", type, zeros));
      const auto by = [&](const Shape& scales, const std::string& attributes) {
        return ops_of(
            QuantisedModel().weights("w", type, {37, 5}, scales, zeros, attributes).then(product),
            {2, 3, 37});
      };
      EXPECT_THAT(by({}, ""), Contains("dequantise"));
      EXPECT_THAT(by({5}, integer("axis", 1)), Contains("dequantise"));
      EXPECT_THAT(by({3, 5}, integer("axis", 0) + integer("block_size", 16)),
                  Contains("dequantise"));
      // No word could hold these.
      EXPECT_THAT(by({37}, integer("axis", 0)), Not(Contains("dequantise")));
      EXPECT_THAT(by({13, 5}, integer("axis", 0) + integer("block_size", 3)),
                  Not(Contains("dequantise")));
      EXPECT_THAT(by({37, 1}, integer("axis", 1) + integer("block_size", 8)),
                  Not(Contains("dequantise")));
    }
  }
}

TEST_P(QuantisedModels, MultiplyBytesWhereBothSidesAreQuantised) {
  for (const int type : {UINT8, INT8}) {
    const auto model = [&](const Shape& shape, const Shape& scales, int axis, bool zeros = false) {
      return QuantisedModel()
          .rounded_input(type)
          .weights("w", INT8, shape, scales, zeros, integer("axis", axis))
          .constant("b", FLOAT, {5});
    };
    const std::string product = node("MatMul", {"r", "w"}, "y");
    EXPECT_THAT(ops_of(model({333, 5}, {5}, 1).then(product), {3, 333}),
                Contains("integer_matmul"));
    EXPECT_THAT(ops_of(model({333, 5}, {5}, 1, true).then(product), {333}), Contains("dequantise"));
    EXPECT_THAT(ops_of(model({5, 5}, {5}, 0).then(product), {3, 5}),
                Not(Contains("integer_matmul")));
    EXPECT_THAT(
        ops_of(
            model({5, 33}, {5}, 0).then(node("Gemm", {"r", "w", "b"}, "y", integer("transB", 1))),
            {3, 33}),
        Contains("integer_matmul"));
    const auto conv = [](const char* pads) {
      return node("Conv", {"r", "w", "b"}, "y", attribute("pads", pads));
    };
    EXPECT_THAT(ops_of(model({5, 7, 2, 3}, {5}, 0).then(conv("ints: [1, 2, 0, 1]")), {2, 7, 4, 6}),
                Contains("integer_conv2d"));
    EXPECT_THAT(ops_of(model({5, 7, 3}, {}, 0).then(conv("ints: [2, 1]")), {1, 7, 9}),
                Contains("integer_conv2d"));
  }
}

TEST(MatMulNBits, IsRefusedIfItsOperandsDoNotFitItsAttributes) {
  const auto refusal = [](const Shape& weights, const Shape& scales, const Shape& zeros) {
    const std::string attributes =
        "domain: 'com.microsoft' " + integer("K", 32) + integer("N", 3) + integer("block_size", 16);
    Model model = QuantisedModel()
                      .constant("w", UINT8, weights)
                      .constant("s", FLOAT, scales)
                      .constant("z", UINT8, zeros)
                      .then(node("MatMulNBits", {"x", "w", "s", "z"}, "y", attributes))
                      .for_input({1, 32});
    return message_of([&] { model(ones(make_cpu_engine(), {1, 32})); });
  };
  EXPECT_THAT(refusal({3, 2, 16}, {6}, {3}), HasSubstr("weights must have the shape [3,2,8]"));
  EXPECT_THAT(refusal({3, 2, 8}, {2, 3}, {3}), HasSubstr("scales must have the shape [3,2]"));
  EXPECT_THAT(refusal({3, 2, 8}, {6}, {3, 2}), HasSubstr("zero points must have the shape [3,1]"));
}

TEST_P(QuantisedModels, TakeLittleMoreMemoryThanTheirWeights) {
  constexpr std::int64_t side = 512;
  Model model = QuantisedModel()
                    .weights("w", INT4, {side, side}, {side / 64, side}, false,
                             integer("axis", 0) + integer("block_size", 64))
                    .then(node("MatMul", {"x", "w"}, "y"))
                    .for_input({1, side});
  model(engine->upload(filled({1, side}, 1)));
  EXPECT_LT(engine->memory().peak_bytes, side * side);
}

}  // namespace
}  // namespace lockstep::test
