// The protocol, through its worked example.

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

using testing::Not;

const std::string numpy =
    "'exec:" LOCKSTEP_PYTHON " " LOCKSTEP_SOURCE "/tools/adapters/numpy/adapter.py'";

std::string faulty(const std::string& fault) {
  return " --engines 'exec:" LOCKSTEP_PYTHON " " LOCKSTEP_SOURCE "/tools/tests/faulty_adapter.py " +
         fault + "'";
}

class Outside : public Cli {
 protected:
  void write_step(const std::string& name, const std::string& op, const std::string& input,
                  const std::string& more = "") const {
    folder.write(
        name,
        fmt::format(
            R"({{"lockstep": 1, {} "inputs": {{"x": {{{}}}}}, "steps": [{{"out": "y", "op": "{}", "in": ["x"]}}]}})",
            more, input, op));
  }
  void write_long_relu() const { write_step("long.json", "relu", R"("shape": [3], "fill": 1)"); }

  /// Whether the adapter's child ends within moments.
  bool child_ends() {
    return shell(
               "timeout 5 sh -c 'while grep -qs sleeping /proc/$(cat child.pid)/status; do sleep "
               "0.1; done'") == 0;
  }
};

TEST_F(Outside, IsFuzzedBesideOursOnWhatItDeclares) {
  ASSERT_EQ(lockstep("fuzz --seed 1 --cases 150 --json report.json --engines cpu," + numpy), 0)
      << out << err;
  EXPECT_GT(json("report.json").at("summary").as_dict().at("passed").as_integer(), 140);
  EXPECT_THAT(out, HasSubstr("numpy 18 of 18 ops"));
}

TEST_F(Outside, APassIsOfTheProviderThatWasNamed) {
  folder.write("a.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [2], "data": [-1, 2]}},
      "onnx": {"opset": 17, "nodes": [{"op": "Relu", "in": ["x"], "out": ["y"]}],
               "outputs": ["y"]}})");
  const auto check_on = [&](const std::string& provider) {
    return lockstep("check a.json --engines onnxruntime:" + provider,
                    "LOCKSTEP_PYTHON=" LOCKSTEP_PYTHON " PYTHONPATH=" LOCKSTEP_SOURCE
                    "/tools/tests/imitation");
  };
  EXPECT_EQ(check_on("cpu"), 0) << out << err;
  EXPECT_NE(check_on("webgpu"), 0);
  EXPECT_THAT(out, HasSubstr("it would run a node on the CPU"));
  EXPECT_THAT(out, HasSubstr("0 passed, 0 failed, 1 skipped"));
  EXPECT_EQ(check_on("cuda"), 3) << out;
  EXPECT_THAT(err, HasSubstr("lists CUDAExecutionProvider, but could not start it"));
  EXPECT_EQ(check_on("typo"), 3) << out;
}

TEST_F(Outside, SkipsWhatItLacksAndThatIsNoPass) {
  write_step("a.json", "gelu", R"("shape": [3], "fill": 1)");
  EXPECT_EQ(lockstep("check a.json --engines " + numpy), 4);
  EXPECT_THAT(out, HasSubstr("numpy: it has no op gelu"));
  EXPECT_THAT(out, HasSubstr("0 passed, 0 failed, 1 skipped"));
}

TEST_F(Outside, HasBaselinesAndRunsCases) {
  write_case("a.json");
  ASSERT_EQ(lockstep("check a.json --baseline base.txt --update-baseline --engines " + numpy), 0)
      << err;
  EXPECT_EQ(lockstep("check a.json --baseline base.txt --engines " + numpy + faulty("none")), 0);
  EXPECT_THAT(out, HasSubstr("numpy 2: the baseline does not have this engine"));
  ASSERT_EQ(lockstep("run a.json --out . --engine " + numpy), 0) << err;
  EXPECT_EQ(load_npy(folder / "y.npy"), HostTensor({2}, {0.0F, 2.0F}));
}

TEST_F(Outside, GetsItsFaultShrunkWithASnippet) {
  write_step("a.json", "relu", R"("shape": [4, 9], "random": {})");
  ASSERT_EQ(lockstep("shrink a.json --out small.json" + faulty("wrong")), 1) << err;
  EXPECT_THAT(read_file(folder / "small.json"), HasSubstr(R"({"shape": [3], "fill": 1})"));
  EXPECT_EQ(read_file(folder / "small.json.py"), "t1 = relu(x0)\n");
}

TEST_F(Outside, IsStartedAgainAfterEachKindOfFault) {
  write_long_relu();
  write_case("short.json");
  for (const auto& [fault, finding] : std::vector<std::pair<std::string, std::string>>{
           {"leak", "released: 1 tensors are live, but the program implies 0"},
           {"crash", "crash: the adapter died: exit status 7"},
           {"garble", "crash: the adapter's reply is not a JSON object: \"Traceback"},
           {"twice", "crash: the adapter said more than its reply"},
           {"retract", "error: it refused what it has declared: not today"}}) {
    EXPECT_EQ(lockstep("check . --jobs 1" + faulty(fault)), 1) << err;
    EXPECT_THAT(out, HasSubstr("numpy is wrong at step 1 (relu)"));
    EXPECT_THAT(out, HasSubstr(finding));
    EXPECT_THAT(out, HasSubstr("1 passed, 1 failed"));
  }
}

TEST_F(Outside, ThatHangsIsKilledWithItsChildren) {
  write_long_relu();
  EXPECT_EQ(lockstep("check long.json --timeout 4" + faulty("hang")), 1) << err;
  EXPECT_THAT(out, HasSubstr("timeout: no progress"));
  EXPECT_TRUE(child_ends());
}

TEST_F(Outside, LeavesNoChildBehindAfterRunEither) {
  write_long_relu();
  ASSERT_EQ(lockstep("run long.json --out ." + replaced(faulty("litter"), "engines", "engine")), 0)
      << err;
  EXPECT_TRUE(child_ends());
}

TEST_F(Outside, IsBlamedAtTheStepWhoseResultCannotBeRead) {
  folder.write("a.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [3], "fill": 1}}, "steps": [
    {"out": "z", "op": "relu", "in": ["x"]}, {"out": "a", "op": "neg", "in": ["z"]}, {"op": "read", "in": ["a"]}]})");
  for (const auto& [fault, finding] : {std::pair{"lazy", "too late"},
                                       {"spoils", "| t1 = relu(x0)\n"},
                                       {"double", "dtype \"float64\""}}) {
    EXPECT_EQ(lockstep("check a.json" + faulty(fault)), 1) << err;
    EXPECT_THAT(out, HasSubstr("numpy is wrong at step 1 (relu)"));
    EXPECT_THAT(out, HasSubstr(finding));
  }
}

TEST_F(Outside, IsHeldToExpectedMemoryAndToHardware) {
  write_case("a.json", R"("expect_memory": {"tensors": 77})");
  EXPECT_EQ(lockstep("check a.json --engines " + numpy), 1) << err;
  EXPECT_THAT(out, HasSubstr("the case expects 77"));
  EXPECT_EQ(lockstep("check a.json --require-hardware --engines " + numpy), 3);
  EXPECT_THAT(err, HasSubstr("numpy is not on hardware"));
}

TEST_F(Outside, IsLetOffWhatItDeclaresAndNoMore) {
  write_step("log.json", "log", R"("shape": [], "fill": 1.001)");
  write_step("nan.json", "neg", R"("shape": [], "fill": "NaN")");
  write_step("int.json", "neg", R"("shape": [], "dtype": "int32", "fill": 16777217)");
  write_long_relu();
  EXPECT_EQ(lockstep("check ." + faulty("sloppy")), 1);
  EXPECT_THAT(out, HasSubstr("1 passed, 3 failed"));
  EXPECT_EQ(lockstep("check . --verbose" + faulty("declares")), 1);
  EXPECT_THAT(out, HasSubstr("FAIL long"));
  EXPECT_THAT(out, HasSubstr("1 passed, 1 failed, 2 skipped"));
  EXPECT_THAT(out, HasSubstr("50.0% of them with an error bound too wide"));
}

TEST_F(Outside, ThatCannotStartIsStatusThreeWithTheCause) {
  write_case("a.json");
  for (const auto& [engines, cause] : std::vector<std::pair<std::string, std::string>>{
           {" --engines exec:./missing", "exit status 127"},
           {" --engines 'exec:echo hello, world'", "not a JSON object: \"hello, world\""},
           {" --engines 'exec:cat /dev/zero'", "not a JSON object"},
           {R"( --engines 'exec:echo {\"lockstep_protocol\": 3}')", "reads format 2"},
           {faulty("negative"), "exp: arithmetic: a depth must be at least 0"},
           {faulty("misspelt"), "did you mean \"thresholds\""}}) {
    EXPECT_EQ(lockstep("check a.json" + engines), 3) << engines;
    EXPECT_THAT(err, HasSubstr(cause));
  }
  EXPECT_EQ(lockstep("check a.json --set exec.mdoe=fast" + faulty("none")), 2);
  EXPECT_THAT(err, HasSubstr("did you mean \"exec.mode\""));
}

TEST_F(Outside, IsHeldToTheArithmeticOfEachOp) {
  write_step("exp.json", "exp", R"("shape": [], "fill": 1)");
  write_step("tanh.json", "tanh", R"("shape": [], "fill": 1)");
  EXPECT_EQ(lockstep("check exp.json" + faulty("halves")), 0) << out;
  EXPECT_EQ(lockstep("check tanh.json" + faulty("halves")), 1);
}

TEST_F(Outside, LeavesAStepUnprovenThatItMakesNoPromiseOnAndStrictFailsThat) {
  folder.write(
      "a.json",
      R"({"lockstep": 1, "name": "tiny", "inputs": {"x": {"shape": [2], "fill": 1e-30}, "one": {"shape": [], "fill": 1}},
    "steps": [{"out": "a", "op": "neg", "in": ["one"]}, {"out": "b", "op": "exp", "in": ["x"]}]})");
  const std::string check =
      "check a.json --json r.json --junit r.xml --html r.html" + faulty("declares");
  EXPECT_EQ(lockstep(check), 4) << out << err;
  EXPECT_EQ(lockstep(check + " --strict"), 1);
  EXPECT_THAT(err, HasSubstr("unproven"));
  const Dict summary = json("r.json").at("summary").as_dict();
  EXPECT_EQ(summary.at("unproven"), Value(1));
  EXPECT_EQ(summary.at("passed"), Value(1));
  for (const std::string& report : {out, read_file(folder / "r.xml"), read_file(folder / "r.html")})
    EXPECT_THAT(report, HasSubstr("step 2 (exp) on numpy"));
}

TEST_F(Outside, GetsNoAttributeThatIsNewerThanItIs) {
  folder.write("a.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [1, 1, 1, 1], "fill": 3}},
    "steps": [{"out": "y", "op": "conv2d_transpose", "in": ["x", "x"], "attrs": {"output_shape": [1, 1, 1, 1]}}]})");
  EXPECT_EQ(lockstep("check a.json" + faulty("ungrouped")), 0) << out << err;
}

TEST_F(Outside, NeverSeesFreeTextFromACaseFile) {
  folder.write(
      "name.json",
      R"({"lockstep": 1, "name": "touch made", "inputs": {"touch made": {"shape": [], "fill": 1}}, "steps": []})");
  write_case("setting.json", R"("config": {"exec.mode": "touch made"})");
  write_case("engine.json", R"("config": {"engines": "exec:touch made"})");
  EXPECT_EQ(lockstep("check ." + replaced(faulty("none"), "exec:", "exec:tee -a requests | ")), 2);
  EXPECT_THAT(out, HasSubstr("1 passed, 0 failed, 1 skipped"));
  EXPECT_THAT(read_file(folder / "requests"),
              testing::AllOf(HasSubstr("upload"), Not(HasSubstr("touch"))));
  EXPECT_FALSE(std::filesystem::exists(folder / "made"));
}

}  // namespace
}  // namespace lockstep::test
