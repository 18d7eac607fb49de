// A model gives the right number or an error that names the node, whatever its engine holds.

#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

/// Each parameter names an engine: the CPU, a GPU at its worst, and GL with halves.
class ModelNumbers : public testing::TestWithParam<std::string> {
 protected:
  /// The model takes a vector x, and gives y.
  Numbers run(int from, int to, const std::string& nodes, const HostTensor& x) const {
    const std::string bytes =
        model_bytes(port("input", "x", from, {-1}) + port("output", "y", to, {-1}) + nodes);
    return numbers_of(Model::from_bytes(bytes)(engine->upload(x)));
  }
  std::string refusal(int from, int to, const std::string& nodes, const HostTensor& x) const {
    return message_of([&] { run(from, to, nodes, x); });
  }

  static std::string cast(const std::string& input, const std::string& output, int type) {
    return node("Cast", {input}, output, attribute("to", fmt::format("i: {}", type)));
  }
  static std::string floats(const std::string& name, const std::string& value) {
    return fmt::format("initializer {{name: '{}' data_type: 1 dims: 1 float_data: {}}} ", name,
                       value);
  }
  static std::string doubles(const std::string& name, const std::string& value) {
    return fmt::format("initializer {{name: '{}' data_type: 11 dims: 1 double_data: {}}} ", name,
                       value);
  }

  std::shared_ptr<Engine> engine =
      GetParam() == "cpu"       ? make_cpu_engine()
      : GetParam() == "hostile" ? make_gl_engine(open_gl_device({"hostile"}))
                                : make_gl_engine(open_gl_device(), {.storage = Precision::f16});
};

INSTANTIATE_TEST_SUITE_P(Engines, ModelNumbers, testing::Values("cpu", "hostile", "halves"),
                         [](const auto& each) { return each.param; });

TEST_P(ModelNumbers, DoublesAreFoldedInFullOrRefused) {
  const std::string times = doubles("end", "1700000060") + doubles("start", "1700000000");
  EXPECT_THAT(run(FLOAT, FLOAT,
                  times + node("Sub", {"end", "start"}, "d") + cast("d", "f", FLOAT) +
                      node("Mul", {"x", "f"}, "y"),
                  counting({1})),
              ElementsAre(60));
  EXPECT_THAT(refusal(DOUBLE, DOUBLE, times + node("Sub", {"end", "x"}, "y"), counting({1})),
              HasSubstr("the output \"y\" needs float64"));
  EXPECT_THAT(refusal(INT64, INT64, cast("x", "d", DOUBLE) + cast("d", "y", INT64),
                      HostTensor({1}, {(1 << 24) + 1})),
              HasSubstr("d_node"));
}

TEST_P(ModelNumbers, WideConstantsCompareAndCastByTheirTrueValues) {
  const std::string wide = int64s("a", "2147483648") + int64s("b", "4294967302");
  const HostTensor largest({1}, {INT32_MAX});
  EXPECT_THAT(run(INT64, BOOL, wide + node("GreaterOrEqual", {"x", "a"}, "y"), largest),
              ElementsAre(0));
  EXPECT_THAT(run(INT64, BOOL, wide + node("Less", {"a", "b"}, "y"), largest), ElementsAre(1));
  EXPECT_THAT(
      run(INT32, INT32, wide + cast("b", "c", INT32) + node("Min", {"x", "c"}, "y"), largest),
      ElementsAre(6));
}

TEST_P(ModelNumbers, WhatOnnxLeavesUndefinedIsAnErrorOfTheNode) {
  for (const char* op : {"Gather", "GatherElements"}) {
    const std::string gather = floats("table", "5") + node(op, {"table", "x"}, "y");
    EXPECT_THAT(run(INT64, FLOAT, gather, HostTensor({1}, {-1})), ElementsAre(5));
    for (const int index : {1, -2}) {
      EXPECT_THAT(refusal(INT64, FLOAT, gather, HostTensor({1}, {index})),
                  HasSubstr("\"y_node\" has an index out of range"));
    }
  }
  for (const char* op : {"Div", "Mod"}) {
    EXPECT_THAT(refusal(INT32, INT32, node(op, {"x", "x"}, "y"), HostTensor({2}, {3, 0})),
                HasSubstr("\"y_node\" divides an integer by zero"));
  }
  EXPECT_THAT(refusal(FLOAT, INT32, cast("x", "y", INT32), HostTensor({1}, {NAN})),
              HasSubstr("\"y_node\" casts NaN"));
}

TEST_P(ModelNumbers, TheScaleOfASingleBlockHasTheRankOfItsInput) {
  const auto in_blocks = [&](const std::string& op, const std::string& scale_dims) {
    const bool quantises = op == "QuantizeLinear";
    const std::string graph =
        port("input", "x", quantises ? FLOAT : UINT8, {1, 2}) +
        port("output", "y", quantises ? UINT8 : FLOAT, {1, 2}) +
        fmt::format("initializer {{name: 's' data_type: 1 {} float_data: 2}} ", scale_dims) +
        node(op, {"x", "s"}, "y", attribute("block_size", "i: 3"));
    const HostTensor x = quantises ? HostTensor({1, 2}, {4.0F, 6.0F}) : HostTensor({1, 2}, {4, 6});
    return numbers_of(Model::from_bytes(model_bytes(graph, 21))(engine->upload(x)));
  };
  EXPECT_THAT(in_blocks("QuantizeLinear", "dims: [1, 1]"), ElementsAre(2, 3));
  EXPECT_THAT(in_blocks("DequantizeLinear", "dims: [1, 1]"), ElementsAre(8, 12));
  for (const char* op : {"QuantizeLinear", "DequantizeLinear"}) {
    for (const char* dims : {"", "dims: 1"})
      EXPECT_THAT(message_of([&] { in_blocks(op, dims); }), HasSubstr("in blocks of 3"));
  }
}

TEST_P(ModelNumbers, ShapesAreFoldedExactly) {
  const std::string first_third = floats("three", "3") + int64s("zero", "0") +
                                  node("Shape", {"x"}, "s") + cast("s", "f", FLOAT) +
                                  node("Div", {"f", "three"}, "q") + cast("q", "e", INT64) +
                                  node("Slice", {"x", "zero", "e"}, "y");
  for (const std::int64_t length : {9, 6147})
    EXPECT_EQ(run(FLOAT, FLOAT, first_third, filled({length}, 1)).size(), length / 3);
}

TEST_P(ModelNumbers, IntegersNeverGoThroughRoundedFloats) {
  EXPECT_THAT(run(INT64, INT64, node("ReduceSum", {"x"}, "y"), HostTensor({2}, {40000, 40000})),
              ElementsAre(80000));
  EXPECT_THAT(
      run(UINT8, INT32, node("MatMulInteger", {"x", "x"}, "y"), HostTensor({2}, {255, 255})),
      ElementsAre(130050));
  EXPECT_THAT(
      run(INT32, INT32, floats("e", "4") + node("Pow", {"x", "e"}, "y"), HostTensor({1}, {7})),
      ElementsAre(2401));
  EXPECT_THAT(run(INT32, INT32, node("ReduceL2", {"x"}, "y"), HostTensor({2}, {20, 21})),
              ElementsAre(29));
  EXPECT_THAT(run(INT32, INT32, node("Shrink", {"x"}, "y"), HostTensor({1}, {(1 << 24) + 1})),
              ElementsAre((1 << 24) + 1));
  EXPECT_THAT(
      run(FLOAT, FLOAT, int64s("e", "16777217") + node("Pow", {"x", "e"}, "y"), filled({1}, -1)),
      ElementsAre(-1));
}

TEST_P(ModelNumbers, ACastToHalvesKeepsAHalf) {
  EXPECT_THAT(run(FLOAT, HALF, cast("x", "y", HALF), HostTensor({3}, {0.25F, 40.0F, 1000.0F})),
              ElementsAre(0.25, 40, 1000));
}

}  // namespace
}  // namespace lockstep::test
