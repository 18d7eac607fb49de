// A run that could not check is no pass.

#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

class Inconclusive : public Cli {
 protected:
  void write_model(const std::string& name, const std::string& nodes, int type = FLOAT) const {
    folder.write(name, model_bytes(on_vectors(nodes, type)));
  }
  std::string last_line() const { return out.substr(out.rfind('\n', out.size() - 2) + 1); }
};

TEST_F(Inconclusive, IsAnUnprovenStepUnlessThatIsAllowed) {
  folder.write("a.json", R"({"lockstep": 1,
      "inputs": {"x": {"shape": [4000000], "random": {"low": 0.9999, "high": 1.0001}}},
      "steps": [{"out": "y", "op": "prod", "in": ["x"]}]})");
  const std::string check = "check a.json --engines cpu --json r.txt --junit r.xml ";
  EXPECT_EQ(lockstep(check), 4) << out;
  EXPECT_THAT(last_line(), testing::AllOf(HasSubstr("1 of 1 steps are unproven (prod)"),
                                          HasSubstr("--allow-unproven")));
  EXPECT_EQ(json("r.txt").at("unchecked").as_list().size(), 1);
  EXPECT_THAT(read_file(folder / "r.xml"), HasSubstr("<error"));
  EXPECT_EQ(lockstep(check + "--strict"), 1);
  EXPECT_EQ(lockstep(check + "--allow-unproven"), 0);
  EXPECT_THAT(err, HasSubstr("warning: 1 of 1 steps are unproven"));
}

TEST_F(Inconclusive, IsAModelThatItsInputsTurnToNan) {
  write_model("m.onnx", node("Log", {"x"}, "l") + node("Tanh", {"l"}, "y"));
  save_npy(folder / "x.npy", filled({8}, -1));
  for (const std::string command :
       {"check --engines cpu", "bench --seconds 0.01 --engines cpu", "precision"}) {
    EXPECT_EQ(lockstep(command + " m.onnx --input x.npy"), 4) << out << err;
    EXPECT_THAT(last_line(), testing::ContainsRegex("\"l_node\"( on cpu)? gives NaN"));
  }
  EXPECT_EQ(lockstep("check m.onnx --shape x=8 --engines cpu"), 0) << out;
  EXPECT_THAT(err, HasSubstr("lockstep draws \"x\" from 0 to 1"));
}

TEST_F(Inconclusive, IsAModelThatOverflowsInHalves) {
  const std::string there_and_back = node("Mul", {"x", "x"}, "s") + node("Sqrt", {"s"}, "y");
  write_model("half.onnx", there_and_back, HALF);
  write_model("single.onnx", there_and_back);
  save_npy(folder / "large.npy", filled({8}, 300));
  save_npy(folder / "small.npy", filled({8}, 30));
  for (const std::string model : {"half.onnx", "single.onnx --set storage=f16"}) {
    EXPECT_EQ(lockstep("check --input small.npy --engines gl " + model), 0) << out;
    EXPECT_EQ(lockstep("check --input large.npy --engines gl " + model), 4) << out;
    EXPECT_THAT(last_line(), HasSubstr("\"s_node\""));
  }
}

TEST_F(Inconclusive, IsAWorkloadThatAnEngineCannotRun) {
  write_model("m.onnx", node("Neg", {"x"}, "y"));
  EXPECT_EQ(lockstep("bench m.onnx --shape x=99 --engines gl --set max_texture_size=2"), 4);
  EXPECT_THAT(out, testing::AllOf(HasSubstr("not run"), testing::Not(HasSubstr("WRONG"))));
}

TEST_F(Inconclusive, IsACheckThatIsInterruptedWhileItLoads) {
  ASSERT_EQ(shell("mkfifo endless.json"), 0);
  EXPECT_EQ(lockstep("check endless.json", "timeout --preserve-status -s INT -k 60 1"), 4);
  EXPECT_THAT(last_line(), HasSubstr("interrupted"));
}

TEST_F(Cli, AWarningNamesAnUntakenBranchAndAMisdeclaredShape) {
  const auto branch = [](const char* op) {
    return fmt::format("g {{{} output {{name: 'r'}}}}", node(op, {"x"}, "r"));
  };
  folder.write("m.onnx",
               model_bytes(port("input", "flag", BOOL, {}) + port("input", "x", FLOAT, {2}) +
                           port("output", "y", FLOAT, {3}) +
                           node("If", {"flag"}, "y",
                                attribute("then_branch", branch("Neg")) +
                                    attribute("else_branch", branch("Abs")))));
  EXPECT_EQ(lockstep("check m.onnx --engines cpu"), 0);
  EXPECT_THAT(err, testing::AllOf(HasSubstr("only one branch of the If node \"y_node\""),
                                  HasSubstr("float32[3]")));
}

TEST_F(Cli, AFolderIsCheckedWhole) {
  ASSERT_EQ(shell("mkdir f far && ln -s ../far f/near && "
                  "cp -r /usr/share/libonnx-testdata/data/node/test_relu f/t"),
            0);
  write_case("f/t/beside.json");
  write_case("far/linked.json");
  folder.write("f/m.onnx", model_bytes(port("input", "x", FLOAT, {2}) +
                                       port("output", "y", FLOAT, {2}) + node("Neg", {"x"}, "y")));
  EXPECT_EQ(lockstep("check f --engines cpu"), 0) << err;
  EXPECT_THAT(out, HasSubstr("4 passed"));
  folder.write("f/broken.onnx", "no model");
  EXPECT_EQ(lockstep("check f --engines cpu"), 2);
  EXPECT_THAT(err, HasSubstr("broken.onnx"));
}

TEST_F(Cli, AFileOfOtherThingsGetsFewMessages) {
  const std::vector<std::string> numbers(5000, "1");
  folder.write("list.json", "[" + join(numbers) + "]");
  EXPECT_EQ(lockstep("check list.json"), 2);
  EXPECT_EQ(std::ranges::count(err, '\n'), 1) << err;
  folder.write("lines.jsonl", join(numbers, "\n"));
  EXPECT_EQ(lockstep("check lines.jsonl"), 2);
  EXPECT_THAT(err, HasSubstr("4980 more"));
}

}  // namespace
}  // namespace lockstep::test
