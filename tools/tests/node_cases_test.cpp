// Cases with ONNX nodes, and protocol 2 as far as it needs no engine.

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

class NodeCases : public Cli {
 protected:
  /// x is [1, 2, 3, 4], as an image of one row.
  void write_model(const std::string& onnx, const std::string& more = "") const {
    folder.write("case.json", fmt::format(R"({{"lockstep": 1, {} "onnx": {{{}}},
        "inputs": {{"x": {{"shape": [1, 1, 4], "data": [1, 2, 3, 4]}}}}}})",
                                          more, onnx));
  }
  void write_node(const std::string& op, const std::string& attrs = "", int opset = 13,
                  const std::string& more = "") const {
    write_model(fmt::format(R"("opset": {}, "outputs": ["y"],
        "nodes": [{{"op": "{}", "in": ["x"], "out": ["y"], "attrs": {{{}}}}}])",
                            opset, op, attrs),
                more);
  }

  /// An adapter that gives the same reply to every model.
  std::string replying(const std::string& reply,
                       const std::string& hello = R"("lockstep_protocol": 2, "models": {})") const {
    folder.write("adapter.py", fmt::format(R"(
import array, base64, json, sys
def floats(*values):
    data = base64.b64encode(array.array("f", values)).decode()
    return {{"outputs": [{{"dtype": "float32", "shape": [1, 1, len(values)], "data": data}}]}}
for line in sys.stdin:
    is_hello = json.loads(line)["call"] == "hello"
    print(json.dumps({{"name": "fixed", "device": "none", {}}} if is_hello else {}), flush=True)
)",
                                           hello, reply));
    return " --engines 'exec:" LOCKSTEP_PYTHON " adapter.py'";
  }
};

TEST_F(NodeCases, RunOnOurEnginesAndKeepTheirAnswers) {
  const auto answer = [](int last) {
    return fmt::format(R"("expect": {{"y": {{"shape": [1, 1, 4], "data": [-1, -2, -3, {}]}}}},)",
                       last);
  };
  write_node("Neg", "", 13, answer(-4));
  EXPECT_EQ(lockstep("check case.json"), 0) << out << err;
  EXPECT_EQ(lockstep("run case.json --engine cpu --out results"), 0) << err;
  EXPECT_TRUE(std::filesystem::exists(folder / "results/output_0.npy"));
  write_node("Neg", "", 13, answer(4));
  EXPECT_EQ(lockstep("check case.json --engines cpu"), 1);
}

TEST_F(NodeCases, BadOnesAreRefusedWithTheirCause) {
  const std::string node = R"("nodes": [{"op": "Neg", "in": ["x"], "out": ["y"]}])";
  for (const auto& [onnx, cause] : std::vector<std::pair<std::string, std::string>>{
           {node + R"(, "outputs": ["y"])", "the opset must be"},
           {node + R"(, "opset": 13, "outputs": ["z"])", R"(nothing defines the value "z")"},
           {node + R"(, "opset": 13, "outputs": ["y"], "types": {"x": "int64"})",
            "its dtype must be int32"},
           {node + R"(, "opset": 13, "outputs": ["y"], "dynamic": {"x": ["n"]})", "has 3 axes"},
           {node + R"(, "opset": 13, "outputs": ["y"], "constants": ["w"])", R"("w")"},
           {node + R"(, "opset": 13, "output": ["y"])", R"(did you mean "outputs")"},
           {R"("opset": 13, "outputs": ["y"], "nodes": [{"op": "Det", "out": ["y"]}])",
            "lacks this op"},
           {R"("opset": 13, "outputs": ["y"], "nodes": [{"op": "Neg", "in": ["y"], "out": ["y"]}])",
            "cycle"}}) {
    write_model(onnx);
    EXPECT_EQ(lockstep("check case.json --engines cpu"), 2) << onnx;
    EXPECT_THAT(err, HasSubstr(cause));
  }
}

TEST_F(NodeCases, EachReadingOfAnOpenPointPassesAndNoOther) {
  // By the formula, the pads are -3 in all. Engines take that for 0, or cut the input.
  write_node("MaxPool", R"("kernel_shape": [1], "strides": [4], "auto_pad": "SAME_UPPER")");
  EXPECT_EQ(lockstep("check case.json" + replying("floats(1)")), 0) << out << err;
  EXPECT_EQ(lockstep("check case.json" + replying("floats(2)")), 0) << out << err;
  EXPECT_EQ(lockstep("check case.json" + replying("floats(4)")), 1);
  EXPECT_THAT(out, HasSubstr("got 4, wanted 1"));
}

TEST_F(NodeCases, MovesAndSumsOfWholeNumbersAreExact) {
  write_node("Identity");
  EXPECT_EQ(lockstep("check case.json" + replying("floats(1, 2, 3, 4.0000005)")), 1);
  write_node("ReduceSum");
  EXPECT_EQ(lockstep("check case.json" + replying("floats(10)")), 0) << out;
  EXPECT_EQ(lockstep("check case.json" + replying("floats(10.000001)")), 1);
  EXPECT_THAT(out, HasSubstr("allowed exactly 10"));
}

TEST_F(NodeCases, ANameThatAGraphWouldMakeUpIsTheModelsOwn) {
  folder.write("case.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [1, 1, 2], "data": [1, 2]},
      "x1": {"shape": [3], "dtype": "int32", "data": [1, 1, 2]}},
      "onnx": {"opset": 14, "outputs": ["y"], "constants": ["x1"], "nodes": [
        {"op": "Reshape", "in": ["x", "x1"], "out": ["t"]},
        {"op": "HardSigmoid", "in": ["t"], "out": ["y"], "attrs": {"alpha": 0.25, "beta": 0.25}}],
        "types": {"x1": "int64"}}})");
  EXPECT_EQ(lockstep("check case.json" + replying("floats(0.5, 0.75)")), 0) << out << err;
}

TEST_F(NodeCases, ADenormalMayBeFlushedBesideANan) {
  folder.write("case.json",
               R"({"lockstep": 1, "inputs": {"x": {"shape": [1, 1, 2], "data": ["NaN", 1e-40]}},
      "onnx": {"opset": 14, "outputs": ["y"], "nodes": [{"op": "Neg", "in": ["x"], "out": ["y"]}]}})");
  EXPECT_EQ(lockstep("check case.json" + replying("floats(float('nan'), 0)")), 0) << out << err;
  EXPECT_EQ(lockstep("check case.json" + replying("floats(float('nan'), 1)")), 1);
}

TEST_F(NodeCases, AFunctionMayBeOffByWhatIsDeclaredAndNoMore) {
  write_node("Sqrt");
  const std::string rough = "floats(1.0001, 2 ** 0.5, 3 ** 0.5, 2)";
  EXPECT_EQ(lockstep("check case.json" + replying(rough)), 1);
  EXPECT_EQ(lockstep("check case.json" +
                     replying(rough, R"("lockstep_protocol": 2, "models": {"rtol": 2e-4})")),
            0);
}

TEST_F(NodeCases, WhatOnnxLeavesUndefinedIsSkipped) {
  write_model(R"("opset": 13, "outputs": ["y"], "nodes": [{"op": "Neg", "in": ["x"], "out": ["t"]},
      {"op": "Cast", "in": ["t"], "out": ["y"], "attrs": {"to": 2}}])");
  lockstep("check case.json --json report.json" + replying("floats(0)"));
  EXPECT_EQ(json("report.json").at("summary").as_dict().at("skipped"), Value(1));
}

TEST_F(NodeCases, ABadReplyIsAFindingAndABadDeclarationAnError) {
  write_node("Neg");
  EXPECT_EQ(lockstep("check case.json" + replying(R"({"outputs": []})")), 1);
  EXPECT_THAT(out, HasSubstr("garbled: it has 0 outputs, not 1"));
  EXPECT_EQ(lockstep("check case.json" +
                     replying(R"({"outputs": [{"dtype": "float32", "shape": [9], "data": ""}]})")),
            1);
  EXPECT_THAT(out, HasSubstr("needs 36 bytes"));
  for (const auto& [hello, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"("lockstep_protocol": 1, "models": {})", "models need protocol 2"},
           {R"("lockstep_protocol": 3, "models": {})", "reads format 2"},
           {R"("lockstep_protocol": 2)", "exactly one of ops and models"}}) {
    EXPECT_EQ(lockstep("check case.json" + replying("{}", hello)), 3);
    EXPECT_THAT(err, HasSubstr(cause));
  }
}

TEST_F(NodeCases, ACampaignStaysInsideTheDeclaration) {
  const std::string engine = replying(
      R"({"error": {"kind": "unsupported", "message": "asked"}})",
      R"("lockstep_protocol": 2, "models": {"ops": ["Relu", "Conv"], "opsets": [11, 11], "types": ["float32"]})");
  lockstep("fuzz --seed 1 --cases 200 --json report.json" + engine);
  EXPECT_EQ(json("report.json").at("tally").as_dict().at("skips"),
            Value(Dict{{"fixed: asked", 200}}));
  EXPECT_EQ(lockstep("fuzz --ops relu" + engine), 2);
  EXPECT_THAT(err, HasSubstr("takes ONNX models"));
}

TEST_F(NodeCases, AMissingEngineSaysHowToGetIt) {
  write_node("Neg");
  folder.write("cv2.py", "raise ImportError");
  EXPECT_EQ(
      lockstep("check case.json --engines opencv", "PYTHONPATH=. LOCKSTEP_PYTHON=" LOCKSTEP_PYTHON),
      3);
  EXPECT_THAT(err, HasSubstr("pip install opencv"));
}

}  // namespace
}  // namespace lockstep::test
