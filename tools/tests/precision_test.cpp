// What half precision does to networks with planted faults.

#include <lockstep/lockstep.h>

#include "common/base/codecs.h"
#include "common/tensor/half.h"
#include "fuzz/case/case_files.h"
#include "fuzz/precision/elements.h"
#include "fuzz/precision/study.h"
#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

using fuzz::Cause;
using Causes = std::map<std::string, Cause>;

struct Faults {
  bool huge_conv = false;
  bool huge_variance = false;
  bool huge_bias = false;
};

/// A small classifier. In `float32`, none of its faults changes the answer.
Graph classifier(const Faults& faults) {
  Graph graph;
  std::int64_t seed = 0;
  const auto random = [&](const char* name, const Shape& shape, double reach) {
    return graph.add_input({name, {shape}, Graph::Random{++seed, -reach, reach}});
  };
  const auto filled = [&](const char* name, double value) {
    return graph.add_input({name, {{4}}, Graph::Fill{value}});
  };
  const double gain = faults.huge_conv ? 200 : 1;
  const double spread = faults.huge_variance ? 557 : 1;
  const Graph::Id image = random("image", {1, 6, 6, 3}, gain);
  const Graph::Id bias = filled("bias", faults.huge_bias ? 3000 : 1);
  Graph::Id x = graph.add_step({"conv2d", {image, random("w1", {3, 3, 3, 4}, gain)}, {}, "conv"});
  x = graph.add_step({"div", {x, filled("gains", gain * gain / spread)}, {}, "scale"});
  x = graph.add_step(
      {"batch_norm", {x, filled("mean", 0), filled("var", spread * spread)}, {}, "norm"});
  x = graph.add_step({"relu", {x}, {}, "relu"});
  x = graph.add_step({"sub", {graph.add_step({"add", {x, bias}, {}, "up"}), bias}, {}, "down"});
  x = graph.add_step({"reshape", {x}, {{"shape", List{1, 64}}}, "flat"});
  x = graph.add_step({"matmul", {x, random("w2", {64, 10}, 0.15)}, {}, "dense"});
  graph.add_step({"softmax", {x}, {}, "scores"});
  return graph;
}

class HalfPrecision : public Cli {
 protected:
  Causes study(const std::string& arguments) {
    const int status = lockstep("precision --json p.json " + arguments);
    record = decode<fuzz::PrecisionRecord>(json("p.json").at("precision"));
    EXPECT_EQ(status, record.keep_float32.empty() ? 0 : 1) << out << err;
    EXPECT_LE(record.error_when_mixed, record.tolerance);
    Causes causes;
    for (const fuzz::NodePrecision& node : record.nodes) {
      if (node.cause) causes[node.name] = *node.cause;
    }
    EXPECT_EQ(causes.size(), record.keep_float32.size());
    return causes;
  }

  void write(const Graph& graph, bool with_answer = false) {
    fuzz::Case test_case{.name = "net", .graph = graph};
    if (with_answer) {
      const std::vector<float> right = graph.run(make_cpu_engine()).at("scores").to_vector();
      test_case.expect.answers["scores"] = {{1, 10}, {}, {right.begin(), right.end()}, 0, 0.005};
    }
    fuzz::save_cases(folder / "net.json", {test_case});
  }

  Dict first_failure() { return json("r.json").at("failures").as_list().at(0).as_dict(); }

  fuzz::PrecisionRecord record;
};

TEST_F(HalfPrecision, NamesJustTheGuiltyNodesOfEachFaultAndOfAllTogether) {
  for (int mask = 0; mask < 8; ++mask) {
    const Faults faults{(mask & 1) != 0, (mask & 2) != 0, (mask & 4) != 0};
    Causes guilty;
    if (faults.huge_conv) guilty["conv"] = guilty["scale"] = Cause::overflow;
    if (faults.huge_variance) guilty["norm"] = Cause::overflow;
    if (faults.huge_bias) guilty["up"] = guilty["down"] = Cause::cancellation;
    write(classifier(faults));
    EXPECT_EQ(study("net.json"), guilty) << out;
    EXPECT_LE(record.verified_error.value(), 0.01);
  }
  EXPECT_THAT(
      out,
      HasSubstr(R"(norm (batch_norm) takes "var", which reaches 310,249; float16 ends at 65,504)"));
  // This format has the range, but fewer digits still.
  write(classifier({true, true}));
  EXPECT_EQ(study("net.json --format bfloat16 --tolerance 0.1"), Causes());
}

TEST_F(HalfPrecision, FindsAnUnderflow) {
  folder.write("c.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [2], "data": [1e-4, 2e-4]}},
    "steps": [{"out": "a", "op": "square", "in": ["x"]}, {"out": "b", "op": "sqrt", "in": ["a"]},
              {"out": "y", "op": "neg", "in": ["b"]}]})");
  EXPECT_EQ(study("c.json"), (Causes{{"a", Cause::underflow}, {"b", Cause::underflow}}));
}

TEST_F(HalfPrecision, ACheckAndAStudyNameTheSameCause) {
  for (const auto& [op, a, b, cause] : {std::tuple{"mul", 300.0, 300.0, Cause::overflow},
                                        {"mul", 1e-4, 1e-4, Cause::underflow},
                                        {"sub", 1000.1, 1000.0, Cause::cancellation}}) {
    folder.write("c.json", fmt::format(R"({{"lockstep": 1,
      "inputs": {{"a": {{"shape": [2], "fill": {}}}, "b": {{"shape": [2], "fill": {}}}}},
      "steps": [{{"out": "y", "op": "{}", "in": ["a", "b"]}}]}})",
                                       a, b, op));
    EXPECT_EQ(study("c.json"), (Causes{{"y", cause}}));
    lockstep("check c.json --set storage=f16 --json r.json");
    const List losses = json("r.json").at("outcomes").as_list()[0].as_dict().at("losses").as_list();
    ASSERT_EQ(losses.size(), 1) << out;
    EXPECT_EQ(losses[0].as_dict().at("cause"), encode(cause)) << out;
  }
}

TEST_F(HalfPrecision, ModelsAnEngineThatAddsInHalf) {
  const auto mean_of = [&](int count, int value) {
    folder.write("c.json",
                 fmt::format(R"({{"lockstep": 1, "inputs": {{"x": {{"shape": [{}], "fill": {}}}}},
      "steps": [{{"out": "y", "op": "mean", "in": ["x"]}}]}})",
                             count, value));
    EXPECT_EQ(study("c.json"), Causes());
    return study("c.json --narrow-sums");
  };
  EXPECT_EQ(mean_of(100, 1024), (Causes{{"y", Cause::overflow}}));
  // The sum sticks at 2,048.
  EXPECT_EQ(mean_of(4096, 1), (Causes{{"y", Cause::rounding}}));
  EXPECT_EQ(record.error, 0.5);
}

TEST_F(HalfPrecision, HoldsEverySampleOfAFolderAndWritesTheMixedModel) {
  // The square is in a function, and under a name that must stay text.
  folder.write(
      "m.onnx",
      model_bytes(
          on_vectors(node("Identity", {"x"}, "a") + node("Size2", {"a"}, "<b>", "domain: 'my'") +
                     node("Neg", {"<b>"}, "y")),
          17,
          "opset_import {domain: 'my' version: 1} functions {name: 'Size2' domain: 'my' "
          "input: 'p' output: 'r' opset_import {version: 17}" +
              node("Mul", {"p", "p"}, "q") + node("Identity", {"q"}, "s") +
              node("Sqrt", {"s"}, "r") + "}"));
  ASSERT_EQ(shell("mkdir in && touch in/labels.txt in/._0.npy"), 0);
  save_npy(folder / "in/0.npy", HostTensor({2}, {1.0F, 2.0F}));
  EXPECT_EQ(study("m.onnx --input in"), Causes());
  save_npy(folder / "in/1.npy", HostTensor({3}, {1.0F, 900.0F, 3.1415F}));
  EXPECT_EQ(study("m.onnx --input x=in --out mixed.onnx --html p.html"),
            (Causes{{"<b>_node/q_node", Cause::overflow},
                    {"<b>_node/s_node", Cause::overflow},
                    {"<b>_node/r_node", Cause::overflow}}));
  EXPECT_EQ(record.samples, 2);
  EXPECT_THAT(out, HasSubstr("tried on     2 samples and "));
  EXPECT_THAT(read_file(folder / "p.html"),
              testing::AllOf(HasSubstr("class=\"culprit\""), testing::Not(HasSubstr("<b>_node"))));

  Model mixed(folder / "mixed.onnx");
  EXPECT_EQ(to_string(mixed.inputs().at(0)), "float32[N]");
  EXPECT_EQ(to_string(mixed.outputs().at(0)), "float32[N]");
  EXPECT_EQ(mixed.ops().at("Cast"), 4);
  EXPECT_THAT(mixed(tensor(make_cpu_engine(), {2}, {900, 3.1415})).to_vector(),
              ElementsAre(-900, -3.140625));

  EXPECT_EQ(lockstep("precision m.onnx --input in --out m.onnx"), 2);
  EXPECT_EQ(lockstep("precision m.onnx --input in --tolerance 0"), 2);
  EXPECT_EQ(lockstep("precision m.onnx --input in --format bfloat16 --out b.onnx"), 2);
  EXPECT_THAT(err, HasSubstr("needs opset 22"));
}

std::string floats(const std::string& name, const Dims& shape, const std::string& values) {
  std::string dims;
  for (const std::int64_t size : shape) dims += fmt::format("dims: {} ", size);
  return fmt::format("initializer {{name: '{}' data_type: 1 {} float_data: [{}]}} ", name, dims,
                     values);
}

std::string cast(const std::string& input, const std::string& output, int type = FLOAT) {
  return node("Cast", {input}, output, attribute("to", fmt::format("type: INT i: {}", type)));
}

/// Models whose one sample is harmless, but whose other inputs may not be.
class OtherInputs : public HalfPrecision {
 protected:
  /// It takes the vector x, and gives the vector y.
  void write(int type, const std::string& nodes, const HostTensor& sample) {
    folder.write("m.onnx", model_bytes(port("input", "x", type, {-1}) +
                                       port("output", "y", FLOAT, {-1}) + nodes));
    save_npy(folder / "x.npy", sample,
             type == UINT8 ? ElementType::uint8 : type_for(sample.dtype()));
  }

  std::vector<std::string> kept(const std::string& options = "") {
    study("m.onnx --input x.npy --no-verify " + options);
    return record.keep_float32;
  }
  double highest_tried() const { return record.inputs.at(0).values->high; }

  /// Adds the value `bias` to some scores.
  const std::string softmax = floats("scores", {4}, "0.5, -1, 2, 0.25") +
                              node("Add", {"scores", "bias"}, "sum") +
                              node("Softmax", {"sum"}, "y");
  const HostTensor ones{{4}, {1, 1, 1, 1}};
  const HostTensor ramp{{4}, {2, 3, 4, 5}};
};

TEST_F(OtherInputs, AMaskMayHideAWholeRow) {
  const auto hiding = [&](const std::string& test, const char* constant) {
    return test + floats("low", {}, constant) + floats("zero", {}, "0") +
           node("Where", {"hidden", "low", "zero"}, "bias") + softmax;
  };
  const std::string by_mask = cast("x", "shown", BOOL) + node("Not", {"shown"}, "hidden");
  const std::string by_token = int64s("pad", "77") + node("Equal", {"x", "pad"}, "hidden");
  const std::string by_length =
      "initializer {name: 'places' data_type: 7 dims: 4 int64_data: [0, 1, 2, 3]} " +
      node("GreaterOrEqual", {"places", "x"}, "hidden");
  const std::string by_blank = floats("blank", {}, "0") + node("Equal", {"x", "blank"}, "hidden");
  for (const auto& [type, test, sample] :
       {std::tuple{INT64, by_mask, ones},
        {INT64, by_token, ramp},
        {INT64, by_length, HostTensor({1}, {3})},
        {BOOL, node("Identity", {"x"}, "hidden"), HostTensor({4}, {false, false, false, true})},
        {FLOAT, by_blank, HostTensor({4}, {0.5F, 2.0F, 1.5F, 0.0F})}}) {
    write(type, hiding(test, "-3.4e38"), sample);
    EXPECT_THAT(kept("--only-given"), ElementsAre()) << test;
    EXPECT_THAT(kept(), ElementsAre("bias_node", "sum_node", "y_node")) << test << out;
    // This constant ruins the digits of such a row, but those mean nothing.
    write(type, hiding(test, "-1e4"), sample);
    EXPECT_THAT(kept(), ElementsAre()) << test << out;
  }
  write(FLOAT,
        floats("scores", {4}, "1, 2, 3, 4") + node("Add", {"scores", "x"}, "sum") +
            node("Softmax", {"sum"}, "y"),
        HostTensor({4}, {0.0F, 0.0F, 0.0F, -1e9F}));
  EXPECT_THAT(kept(), ElementsAre("sum_node", "y_node"));
}

TEST_F(OtherInputs, AnAngleKeepsItsSineAndItsCosine) {
  const std::string waves = floats("rates", {4}, "1, 0.31, 0.1, 0.031") + cast("x", "t") +
                            node("Mul", {"t", "rates"}, "angle") + node("Sin", {"angle"}, "sin") +
                            node("Cos", {"angle"}, "cos") + node("Add", {"sin", "cos"}, "y");
  for (const auto& [type, sample] :
       {std::pair{INT64, ramp}, {FLOAT, HostTensor({1}, {2.0F})}, {INT64, ones}}) {
    write(type, waves, sample);
    EXPECT_THAT(kept("--only-given"), ElementsAre());
    EXPECT_THAT(out, HasSubstr("only as given"));
    EXPECT_THAT(kept(), ElementsAre("t_node", "angle_node", "sin_node", "cos_node")) << out;
  }
  EXPECT_THAT(out, HasSubstr(R"("x" from 1 to 100,003)"));
  study("m.onnx --input x.npy --out mixed.onnx");
  EXPECT_LE(record.verified_error.value(), 0.01);
  const Tensor far = tensor(make_cpu_engine(), HostTensor({4}, {2049, 5003, 7777, 70001}));
  EXPECT_LT(fuzz::relative_error(Model(folder / "mixed.onnx")(far).read(),
                                 Model(folder / "m.onnx")(far).read()),
            0.01);

  EXPECT_THAT(kept("--range x=0,5"), ElementsAre());
  EXPECT_EQ(highest_tried(), 5);
  // Each of these whole numbers is a half.
  EXPECT_THAT(kept("--range x=0,999"), ElementsAre("angle_node", "sin_node", "cos_node"));
  for (const std::string range :
       {"x=5", "x=5,1", "x=0,inf", "x=0,1,2", "0,1", "z=0,1", "x=0,1 --only-given"})
    EXPECT_EQ(lockstep("precision m.onnx --input x.npy --range " + range), 2) << range;
}

TEST_F(OtherInputs, AnIndexReachesEachEndOfItsTableAndNoFurther) {
  const auto with_row = [&](const std::string& value) {
    std::vector<std::string> rows(500, "2");
    rows[321] = value;
    write(INT64,
          floats("table", {500}, join(rows)) + node("Gather", {"table", "x"}, "row") +
              node("Log", {"row"}, "y"),
          ramp);
    return kept();
  };
  EXPECT_THAT(with_row("3"), ElementsAre());
  EXPECT_EQ(highest_tried(), 499);
  EXPECT_THAT(with_row("7e4"), ElementsAre("row_node", "y_node"));
}

TEST_F(OtherInputs, DataSpansItsTypeOnlyIfThatIsShort) {
  const std::string power =
      cast("x", "f") + node("Mul", {"f", "f"}, "s") + node("Add", {"s", "s"}, "y");
  const HostTensor dark({10}, {3, 9, 0, 4, 20, 1, 7, 7, 2, 5});
  write(UINT8, power, dark);
  EXPECT_THAT(kept(), ElementsAre("y_node"));
  EXPECT_EQ(highest_tried(), 255);
  write(INT64, power, dark);
  EXPECT_THAT(kept(), ElementsAre());
  EXPECT_THAT(kept("--range x=0,255"), ElementsAre("y_node"));
}

TEST_F(OtherInputs, PositionsThatAreCountedFromAMaskGrowWithItsLength) {
  write(INT64,
        "initializer {name: 'axis' data_type: 7 int64_data: 0} " + floats("slope", {}, "0.35") +
            node("CumSum", {"x", "axis"}, "place") + cast("place", "f") +
            node("Mul", {"f", "slope"}, "bias") + softmax,
        ones);
  EXPECT_THAT(kept("--only-given"), ElementsAre());
  EXPECT_THAT(kept(), ElementsAre("f_node", "bias_node", "sum_node", "y_node")) << out;
}

TEST_F(OtherInputs, FloatsThatHappenToBeExactProveNothing) {
  write(FLOAT, node("Sin", {"x"}, "y"), HostTensor({4}, {300.25F, 411.5F, 502.75F, 288.0F}));
  EXPECT_THAT(kept("--only-given"), ElementsAre());
  EXPECT_THAT(kept(), ElementsAre("y_node"));
}

TEST_F(HalfPrecision, TheGlEngineCannotVerifyNarrowSums) {
  write(classifier({}));
  study("net.json --narrow-sums");
  EXPECT_FALSE(record.verified_error.has_value());
  EXPECT_THAT(out, HasSubstr("which was not seen to add in float16"));
}

TEST_F(HalfPrecision, CheckSaysWhereValuesAreLostAndShrinkKeepsThat) {
  write(classifier({}));
  ASSERT_EQ(lockstep("check net.json --set storage=f16"), 0);
  EXPECT_THAT(out, testing::Not(HasSubstr("LOST")));

  write(classifier({true, true}));
  ASSERT_EQ(lockstep("check net.json --set storage=f16 --json r.json"), 0);
  const List losses = json("r.json").at("outcomes").as_list()[0].as_dict().at("losses").as_list();
  EXPECT_EQ(losses.size(), 2) << out;
  EXPECT_THAT(out, HasSubstr("on gl, at step 1 (conv2d): its result reaches "));
  EXPECT_THAT(out, HasSubstr(R"(at step 3 (batch_norm): its operand "var" reaches 310,249)"));
  ASSERT_EQ(lockstep("shrink net.json --set storage=f16 --out small.json --json r.json"), 1) << err;
  EXPECT_EQ(first_failure().at("op"), Value("conv2d"));
}

TEST_F(HalfPrecision, AMissedAnswerIsTracedToWhereTheErrorEnters) {
  for (const auto& [faults, op] : {std::pair{Faults{true}, "conv2d"},
                                   {Faults{false, true}, "batch_norm"},
                                   {Faults{false, false, true}, "add"}}) {
    write(classifier(faults), true);
    ASSERT_EQ(lockstep("check net.json --set storage=f16 --json r.json"), 1);
    EXPECT_EQ(first_failure().at("op"), Value(op)) << out;
    const Value cause = first_failure().at("cause");
    ASSERT_EQ(lockstep("shrink net.json --set storage=f16 --out small.json"), 1);
    EXPECT_THAT(out, HasSubstr("9 steps became 1"));
    ASSERT_EQ(lockstep("check small.json --json r.json"), 1);
    EXPECT_EQ(first_failure().at("op"), Value(op)) << out;
    EXPECT_EQ(first_failure().at("cause"), cause);
  }
}

TEST(Cure, HasNoNodeThatCouldGo) {
  const std::vector<int> ranked{0, 1, 2, 3, 4, 5, 6, 7};
  // Node 6 is needed only for as long as node 2 is kept.
  const auto holds = [](const fuzz::NodeSet& narrow) {
    return !narrow[5] && (narrow[2] || !narrow[6]);
  };
  EXPECT_THAT(fuzz::find_cure(ranked, 8, holds), ElementsAre(1, 1, 1, 1, 1, 0, 1, 1));
}

TEST(Rounding, IsThatOfTheStoredHalves) {
  std::vector<float> values;
  for (std::uint64_t bits = 0; bits <= UINT32_MAX; bits += 0x1000) {
    for (const std::uint32_t more : {0, 1})
      values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits + more)));
  }
  std::vector<float> rounded = values;
  fuzz::round_all(rounded, {});
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i]) ? !std::isnan(rounded[i])
                              : rounded[i] != from_half(to_half(values[i])))
      FAIL() << values[i] << " became " << rounded[i];
  }
}

/// Short sums round little, so the model must give about what the op does.
TEST(NarrowSums, AreThoseOfEachOp) {
  const auto cpu = make_cpu_engine();
  std::set<std::string> modelled;
  for (const fuzz::LoadedCase& loaded :
       fuzz::load_cases({LOCKSTEP_SOURCE "/cases/qualification"}).cases) {
    const Graph& graph = loaded.test_case.graph;
    for (const Graph::Step& step : graph.steps()) {
      if (!step.options.has_value() || graph.spec_of(step.operands[0]).shape.elements() > 1000)
        continue;
      const auto operands = collect<Tensor>(step.operands, [&](Graph::Id id) {
        return id == Graph::none
                   ? Tensor()
                   : tensor(cpu,
                            *Graph::Input{"", graph.spec_of(id), Graph::Random{id, 0, 1}}.values());
      });
      const auto narrow =
          fuzz::with_narrow_sums(step, operands, graph.spec_of(step.result).shape, {});
      if (!narrow) continue;
      modelled.insert(step.op);
      EXPECT_LT(
          fuzz::relative_error(narrow->read(), cpu->run(*step.row, operands, step.options).read()),
          0.03)
          << loaded.test_case.name;
    }
  }
  EXPECT_EQ(modelled.size(), 9);
}

TEST(Storage, IsChosenForEachValue) {
  const auto gl = make_gl_engine();
  const Tensor wide = tensor(gl, {2}, {0.1, 70000});
  gl->set_storage(FloatFormat::float16);
  const Tensor narrow = tensor(gl, {1}, {0.1});
  const float tenth = from_half(to_half(0.1F));
  EXPECT_THAT(gl->stored(wide).to_vector(), ElementsAre(tenth, INFINITY));
  EXPECT_EQ(gl->stored(narrow).id(), narrow.id());
  EXPECT_THAT(concat({narrow, wide}).to_vector(), ElementsAre(tenth, tenth, INFINITY));
  gl->set_storage(FloatFormat::float32);
  EXPECT_THAT(concat({narrow, wide}).to_vector(), ElementsAre(tenth, 0.1F, 70000));
  EXPECT_THAT(pad(narrow, {{{0, 1}}, PadMode::constant, 70000}).to_vector(),
              ElementsAre(tenth, 70000));
  EXPECT_THROW(make_cpu_engine()->set_storage(FloatFormat::float16), Unsupported);
}

}  // namespace
}  // namespace lockstep::test
