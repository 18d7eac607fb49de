// Models in the library: what ONNX's own test data leaves out.

#include <lockstep/gl_tuning.h>

#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

class Models : public testing::Test {
 protected:
  Numbers run(const std::string& graph, const HostTensor& x, int opset = 17,
              const std::string& more = "") {
    return numbers_of(
        Model::from_bytes(model_bytes(graph, opset, more), folder.path())(cpu->upload(x)));
  }
  std::string refusal(const std::string& graph, const HostTensor& x = counting({2}),
                      const std::string& more = "") {
    return message_of([&] { run(graph, x, 17, more); });
  }

  std::shared_ptr<Engine> cpu = make_cpu_engine();
  TemporaryFolder folder;
};

TEST_F(Models, AreTunedOnRequestAndOnlyOnce) {
  const auto gpu = make_gl_engine(open_gl_device());
  Model model = Model::from_bytes(model_bytes(on_vectors(node("Neg", {"x"}, "y"))));
  const Tensor x = gpu->upload(counting({1 << 15}));
  const HostTensor usual = model(x).read();
  EXPECT_TRUE(take_tuning_reports(*gpu).empty());
  for (const bool is_known : {false, true}) {
    model.set_options({.tune_seconds = 1e6});
    EXPECT_EQ(model(x).read(), usual);
    const TuningReport report = take_tuning_reports(*gpu).at(0);
    EXPECT_TRUE(report.is_complete);
    EXPECT_EQ(report.default_ms == 0, is_known);
  }
}

TEST_F(Models, FollowTheirInputsShapesDecidingValuesAndEngines) {
  const auto branch = [](const char* op) {
    return fmt::format("g {{{} output {{name: 'r'}}}}", node(op, {"x"}, "r"));
  };
  Model model = Model::from_bytes(
      model_bytes(port("input", "flag", BOOL, {}) +
                  on_vectors(node("If", {"flag"}, "y",
                                  attribute("then_branch", branch("Neg")) +
                                      attribute("else_branch", branch("Sign"))))));
  const auto call = [&](const std::shared_ptr<Engine>& engine, bool flag, std::int64_t length) {
    return numbers_of(model({{"flag", engine->upload(HostTensor({}, {flag}))},
                             {"x", engine->upload(counting({length}))}})
                          .at("y"));
  };
  EXPECT_THAT(call(cpu, true, 2), ElementsAre(-1, -2));
  EXPECT_THAT(call(cpu, false, 2), ElementsAre(1, 1));
  EXPECT_THAT(call(cpu, false, 3), ElementsAre(1, 1, 1));
  EXPECT_THAT(call(make_gl_engine(), true, 3), ElementsAre(-1, -2, -3));
}

TEST_F(Models, ServeAnyValuesThatDecideAShape) {
  const std::string graph =
      on_vectors(node("Neg", {"x"}, "a") + node("Sign", {"a"}, "s") + node("Relu", {"s"}, "r") +
                 node("Cast", {"r"}, "is_kept", attribute("to", "i: 9")) +
                 node("Compress", {"a", "is_kept"}, "b") + node("Add", {"b", "b"}, "y"));
  Model model = Model::from_bytes(model_bytes(graph));
  for (const auto& engine : {cpu, make_gl_engine()}) {
    const auto call = [&](float a, float b, float c) {
      return numbers_of(model(engine->upload(HostTensor({3}, {a, b, c}))));
    };
    EXPECT_THAT(call(-1, 2, -3), ElementsAre(2, 6));
    EXPECT_THAT(call(4, -5, -6), ElementsAre(10, 12));
    EXPECT_THAT(call(1, 2, 3), testing::IsEmpty());
    EXPECT_THAT(call(-1, 2, 3), ElementsAre(2));
  }
  const ModelGraph imported = model.import(cpu, {Graph::Input::holding("x", counting({3}))});
  EXPECT_THAT(imported.deciding, testing::IsEmpty());
  EXPECT_EQ(imported.size_guards.size(), 1);
}

TEST_F(Models, ComputeOnTheHostWhatNeedsSixtyFourBits) {
  Model hash = Model::from_bytes(model_bytes(
      on_vectors(int64s("factor", "1000003") + int64s("prime", "999983") +
                     node("Mul", {"x", "factor"}, "a") + node("Mod", {"a", "prime"}, "y"),
                 INT64)));
  for (const std::int32_t x : {7, 123456789, 5, -2000000000})
    EXPECT_THAT(numbers_of(hash(cpu->upload(HostTensor({1}, {x})))),
                ElementsAre((x * std::int64_t{1000003} % 999983 + 999983) % 999983));

  const std::string total = node("Cast", {"x"}, "wide", attribute("to", "i: 11")) +
                            node("ReduceSum", {"wide"}, "sum") +
                            node("Cast", {"sum"}, "y", attribute("to", "i: 1"));
  EXPECT_THAT(run(on_vectors(total), HostTensor({3}, {0x1p40F, 1.0F, -0x1p40F})), ElementsAre(1));
  EXPECT_THAT(refusal(on_vectors(node("Mul", {"x", "x"}, "y"), INT64), HostTensor({1}, {1 << 20})),
              HasSubstr("holds only 32 bits"));
}

TEST_F(Models, UnpackTheirNarrowestTypes) {
  const auto decoded = [&](int type, const char* data) {
    return run(
        on_vectors(fmt::format("initializer {{name: 'w' data_type: {} dims: 3 {}}}", type, data) +
                   node("Cast", {"w"}, "f", attribute("to", "i: 1")) +
                   node("Mul", {"f", "x"}, "y")),
        filled({3}, 1), 25);
  };
  EXPECT_THAT(decoded(22, R"(raw_data: '\x8f\x07')"), ElementsAre(-1, -8, 7));
  EXPECT_THAT(decoded(21, "int32_data: [143, 7]"), ElementsAre(15, 8, 7));
  EXPECT_THAT(decoded(26, R"(raw_data: '\x1e')"), ElementsAre(-2, -1, 1));
  EXPECT_THAT(decoded(23, R"(raw_data: '\xf1\x03')"), ElementsAre(0.5, -6, 1.5));
  EXPECT_THAT(decoded(17, R"(raw_data: '\x7e\x01\xb8')"), ElementsAre(448, 0x1p-9, -1));
  EXPECT_THAT(message_of([&] { decoded(22, R"(raw_data: '\x8f')"); }), HasSubstr("needs 2 bytes"));
}

TEST_F(Models, RoundToTheNearestEightBitFloat) {
  const auto rounded = [&](int saturates) {
    return run(on_vectors(node("Cast", {"x"}, "n",
                               attribute("to", "i: 19") +
                                   attribute("saturate", fmt::format("i: {}", saturates))) +
                          node("Cast", {"n"}, "y", attribute("to", "i: 1"))),
               HostTensor({5}, {1.125F, 1.375F, -0x1.8p-16F, 61439.0F, 61440.0F}), 21);
  };
  EXPECT_THAT(rounded(1), ElementsAre(1, 1.5, -0x1p-15, 57344, 57344));
  EXPECT_THAT(rounded(0), ElementsAre(1, 1.5, -0x1p-15, 57344, INFINITY));
}

TEST_F(Models, FoldTheirShapeArithmeticAway) {
  const Model model = Model::from_bytes(model_bytes(on_vectors(
      int64s("two", "2") + node("Shape", {"x"}, "size") + node("Div", {"size", "two"}, "half") +
      node("Slice", {"x", "half", "size"}, "y"))));
  const ModelGraph imported = model.import(cpu, {{"x", {{6}}}});
  ASSERT_EQ(imported.graph.steps().size(), 1);
  EXPECT_EQ(imported.nodes.at(imported.graph.steps()[0].name), "y_node");
  EXPECT_TRUE(imported.guards.empty());
}

TEST_F(Models, CallLocalFunctionsWithTheirAttributes) {
  const std::string function =
      "functions {name: 'Leak' domain: 'own' input: 'a' output: 'b' " +
      node("LeakyRelu", {"a"}, "b", attribute("alpha", "ref_attr_name: 'slope' type: FLOAT")) + "}";
  EXPECT_THAT(
      run(on_vectors(node("Leak", {"x"}, "y", "domain: 'own' " + attribute("slope", "f: 0.5"))),
          HostTensor({1}, {-4.0F}), 17, function),
      ElementsAre(-2));
  EXPECT_THAT(
      refusal(on_vectors(node("Again", {"x"}, "y")), counting({2}),
              "functions {name: 'Again' input: 'a' output: 'b' " + node("Again", {"a"}, "b") + "}"),
      HasSubstr("or call themselves"));
}

TEST_F(Models, KeepEachOpsetsOwnRules) {
  const std::string softmax = port("input", "x", FLOAT, {1, 2, 2}) +
                              port("output", "y", FLOAT, {1, 2, 2}) +
                              node("Softmax", {"x"}, "y", attribute("axis", "i: 1"));
  EXPECT_THAT(run(softmax, filled({1, 2, 2}, 0), 12), testing::Each(0.25));
  EXPECT_THAT(run(softmax, filled({1, 2, 2}, 0), 13), testing::Each(0.5));
}

TEST_F(Models, NeverWrapAWideInteger) {
  const HostTensor large({1}, {100'000});
  EXPECT_THAT(refusal(on_vectors(node("Mul", {"x", "x"}, "y"), INT64), large),
              HasSubstr("the output \"y\" needs int64"));
  EXPECT_THAT(run(on_vectors(node("Mul", {"x", "x"}, "y"), INT32), large),
              ElementsAre(1'410'065'408));
  EXPECT_THAT(run(on_vectors(node("Mul", {"x", "x"}, "y"), INT8), HostTensor({1}, {12})),
              ElementsAre(-112));
  const std::string huge = int64s("one", "1") + int64s("huge", "9223372036854775807");
  EXPECT_THAT(refusal(on_vectors(huge + node("Add", {"x", "huge"}, "y"), INT64), large),
              HasSubstr("\"y_node\" (Add): it overflows int64"));
  EXPECT_THAT(refusal(on_vectors(huge + node("Identity", {"huge"}, "y"), INT64), large),
              HasSubstr("the output \"y\" needs int64"));
  EXPECT_THAT(run(on_vectors(huge + node("Slice", {"x", "one", "huge"}, "y")), counting({3})),
              ElementsAre(2, 3));
}

TEST_F(Models, TakeTheLargestIntegerForNoBound) {
  const std::string huge = int64s("huge", "9223372036854775807");
  EXPECT_THAT(run(on_vectors(huge + node("Min", {"x", "huge"}, "y"), INT64), HostTensor({1}, {7})),
              ElementsAre(7));
  EXPECT_THAT(
      refusal(on_vectors(huge + node("Max", {"x", "huge"}, "y"), INT64), HostTensor({1}, {7})),
      HasSubstr("does not fit"));
}

TEST_F(Models, KeepIntegersExact) {
  const auto power = [&](const char* exponent, const HostTensor& x) {
    return run(on_vectors(int64s("e", exponent) + node("Pow", {"x", "e"}, "y"), INT64), x);
  };
  EXPECT_THAT(power("19", HostTensor({3}, {-3, 0, 2})), ElementsAre(-1'162'261'467, 0, 1 << 19));
  EXPECT_THAT(power("-1001", HostTensor({3}, {-1, 1, 2})), ElementsAre(-1, 1, 0));
  EXPECT_THAT(power("0", HostTensor({2}, {0, 5})), ElementsAre(1, 1));
  EXPECT_THROW(power("20", HostTensor({1}, {3})), InvalidArgument);
  EXPECT_THAT(
      run(on_vectors(node("ReduceMean", {"x"}, "y"), INT32), HostTensor({2}, {INT32_MIN, 0})),
      ElementsAre(INT32_MIN / 2));
}

TEST_F(Models, TakeEveryThirdPixelAtAScaleOfAThird) {
  EXPECT_THAT(run(on_vectors("initializer {name: 's' data_type: 1 dims: 1 float_data: 0.33333334}" +
                             node("Resize", {"x", "", "s"}, "y",
                                  attribute("coordinate_transformation_mode", "s: 'asymmetric'") +
                                      attribute("nearest_mode", "s: 'floor'"))),
                  counting({9})),
              ElementsAre(1, 4, 7));
}

TEST_F(Models, RoundWhatTheyCastToHalves) {
  const std::string casts = node("Cast", {"x"}, "h", attribute("to", "i: 10")) +
                            node("Cast", {"h"}, "y", attribute("to", "i: 1"));
  EXPECT_THAT(
      run(on_vectors(casts), HostTensor({5}, {2049.0F, 2051.0F, 65519.0F, -65520.0F, 1e-7F})),
      ElementsAre(2048, 2052, 65504, -inf, 0x1p-23));
}

TEST_F(Models, MultiplyIntegersExactlyBeyondWhatAFloatCounts) {
  HostTensor x({{3001}, DType::int32});
  std::ranges::fill(x.values<std::int32_t>(), 255);
  EXPECT_THAT(run(port("input", "x", UINT8, {-1}) + port("output", "y", INT32, {}) +
                      node("MatMulInteger", {"x", "x"}, "y"),
                  x),
              ElementsAre(3001 * 255 * 255));
}

TEST_F(Models, ThatContradictThemselvesAreRefused) {
  EXPECT_THAT(refusal(on_vectors(node("Add", {"x", "b"}, "y") + node("Neg", {"y"}, "b"))),
              HasSubstr("cycle"));
  EXPECT_THAT(refusal(on_vectors(node("Neg", {"z"}, "y"))),
              HasSubstr("nothing defines the value \"z\""));
  EXPECT_THAT(refusal(on_vectors(node("Neg", {"x"}, "y") + node("Abs", {"x"}, "y"))),
              HasSubstr("defined twice"));
  EXPECT_THAT(refusal(on_vectors(node("IsNaN", {"x"}, "y"))),
              HasSubstr("declared as float32, but computed as bool"));
  EXPECT_THAT(refusal(on_vectors(node("Neg", {"x"}, "y")), counting({2, 2})),
              HasSubstr("must be float32[N], not float32[2,2]"));
  EXPECT_THAT(refusal(on_vectors(int64s("n", "2000000000") + node("ConstantOfShape", {"n"}, "y"))),
              HasSubstr("over 2^28"));
  EXPECT_THAT(
      refusal(on_vectors("initializer {name: 'y' data_type: 1 dims: 500000000 raw_data: 'abcd'}")),
      HasSubstr("but the file has 4"));
  EXPECT_THAT(run(on_vectors(node("Neg", {"a"}, "y") + node("Abs", {"x"}, "a")), counting({1})),
              ElementsAre(-1));
}

TEST_F(Models, ThatAreCutShortAreRefused) {
  const std::string whole = model_bytes(on_vectors(node("Neg", {"x"}, "y")));
  for (std::size_t length = 0; length < whole.size(); ++length)
    EXPECT_THROW(Model::from_bytes(whole.substr(0, length)), InvalidArgument) << length;
}

TEST_F(Models, ReadExternalDataOnlyFromTheirOwnFolder) {
  const TemporaryFolder elsewhere;
  const std::string data("....\0\0\x40\x40", 8);
  folder.write("weights", data);
  std::filesystem::create_symlink(elsewhere.write("other", data), folder / "link");
  const auto scaled_by = [](const std::string& location, int offset = 4) {
    return on_vectors(
        node("Mul", {"x", "w"}, "y") +
        fmt::format("initializer {{name: 'w' data_type: 1 data_location: EXTERNAL external_data "
                    "[{{key: 'location' value: '{}'}}, {{key: 'offset' value: '{}'}}]}}",
                    location, offset));
  };
  EXPECT_THAT(run(scaled_by("weights"), counting({2})), ElementsAre(3, 6));
  for (const std::string& location :
       {elsewhere / "other", std::string("../other"), std::string("link")})
    EXPECT_THAT(refusal(scaled_by(location)), HasSubstr("outside the model's folder"));
  EXPECT_THAT(refusal(scaled_by("weights", 5)), HasSubstr("too few"));
  EXPECT_THAT(refusal(scaled_by("missing")), HasSubstr("No such file"));

  // In Hugging Face's cache, each file is a link into one folder of blobs.
  const auto from_cache = [&](const std::string& location) {
    std::filesystem::remove(folder / "m.onnx");
    std::filesystem::create_symlink(elsewhere.write("blob", model_bytes(scaled_by(location))),
                                    folder / "m.onnx");
    return numbers_of(Model(folder / "m.onnx")(cpu->upload(counting({2}))));
  };
  EXPECT_THAT(from_cache("link"), ElementsAre(3, 6));
  const TemporaryFolder secrets;
  std::filesystem::create_symlink(secrets.write("key", data), folder / "escape");
  for (const std::string& location : {elsewhere / "other", std::string("escape")})
    EXPECT_THAT(message_of<Error>([&] { from_cache(location); }), HasSubstr("outside the model's"));
}

}  // namespace
}  // namespace lockstep::test
