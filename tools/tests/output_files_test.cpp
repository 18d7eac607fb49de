// No command destroys a user's file, or leaves a stale result.

#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

class OutputFiles : public Cli {
 protected:
  void SetUp() override {
    write_case("a.json");
    write_case("b.json");
    folder.write("m.onnx", model_bytes(on_vectors(node("Relu", {"x"}, "y"))));
  }

  void expect_refusal(const std::string& file, const std::string& arguments) {
    const std::string before = read_file(folder / file);
    EXPECT_EQ(lockstep(arguments), 2) << arguments;
    EXPECT_THAT(err, HasSubstr(std::filesystem::path(file).filename())) << arguments;
    EXPECT_EQ(out, "") << arguments;
    EXPECT_EQ(read_file(folder / file), before) << arguments;
  }

  bool has(const std::string& file) const { return std::filesystem::exists(folder / file); }
};

TEST_F(OutputFiles, AReportReplacesOnlyAReportOfItsForm) {
  expect_refusal("m.onnx", "info --json m.onnx");
  for (const std::string option : {"--json", "--junit", "--html"}) {
    expect_refusal("a.json", fmt::format("check {} a.json b.json", option));
    for (int run = 0; run < 2; ++run)
      EXPECT_EQ(lockstep(fmt::format("check a.json --engines cpu {0} out{0}", option)), 0) << err;
  }
  expect_refusal("out--html", "check a.json --json out--html");
  expect_refusal("out--json", "check a.json --known out--json --json ./out--json");
  ASSERT_EQ(shell("ln -s a.json link && touch empty"), 0);
  expect_refusal("link", "ops --json link");
  EXPECT_EQ(lockstep("ops --json empty"), 0);
}

TEST_F(OutputFiles, AMergeSparesTheShardThatTheShellMakesItsOutput) {
  for (const char* shard : {"1", "2"}) {
    ASSERT_EQ(lockstep(fmt::format(
                  "fuzz --engines cpu --ops add --seed 1 --cases 8 --shard {0}/2 --json shard{0}",
                  shard)),
              0);
  }
  expect_refusal("shard1", "merge --json shard*");
  for (int run = 0; run < 2; ++run) EXPECT_EQ(lockstep("merge shard* --json all"), 0) << err;
}

TEST_F(OutputFiles, ARunSparesExpectedValuesAndLeavesNoStaleResult) {
  save_npy(folder / "y.npy", HostTensor({2}, {7.0F, 7.0F}));
  write_case("c.json", R"("expect": {"y": {"file": "y.npy"}})");
  expect_refusal("y.npy", "run c.json --engine cpu --out .");
  expect_refusal("y.npy", "run a.json --engine cpu --out .");

  ASSERT_EQ(lockstep("run a.json --engine cpu --out o"), 0);
  folder.write("o/mine.npy", "mine");
  const std::string run_model = "run m.onnx --engine cpu --out o ";
  ASSERT_EQ(lockstep(run_model + "--shape x=2"), 0) << err;
  EXPECT_FALSE(has("o/y.npy"));
  EXPECT_TRUE(has("o/mine.npy"));

  const std::string result = read_file(folder / "o/output_0.npy");
  EXPECT_EQ(lockstep(run_model + "--input o/output_0.npy"), 2);
  EXPECT_EQ(read_file(folder / "o/output_0.npy"), result);
  folder.write("o/output_0.npy", "edited");
  EXPECT_EQ(lockstep(run_model + "--shape x=2"), 2);
  EXPECT_EQ(read_file(folder / "o/output_0.npy"), "edited");
}

TEST_F(OutputFiles, AShrinkSparesItsCaseAndTheFilesBesideItsOutput) {
  write_case("wrong.json", wrong_answer);
  expect_refusal("wrong.json", "shrink wrong.json --out wrong.json");
  expect_refusal("a.json", "shrink wrong.json --out a.json");
  folder.write("s.json.py", "mine");
  const std::string shrink = "shrink wrong.json --out s.json --engines 'exec:" LOCKSTEP_PYTHON
                             " " LOCKSTEP_SOURCE "/tools/tests/faulty_adapter.py wrong'";
  expect_refusal("s.json.py", shrink);
  std::filesystem::remove(folder / "s.json.py");
  for (int run = 0; run < 2; ++run) EXPECT_EQ(lockstep(shrink), 1) << err;
}

TEST_F(OutputFiles, AMixedModelSparesExternalData) {
  folder.write("weights", std::string("\0\0\x40\x40", 4));
  folder.write("e.onnx",
               model_bytes(on_vectors(node("Mul", {"x", "w"}, "y") +
                                      "initializer {name: 'w' data_type: 1 data_location: "
                                      "EXTERNAL external_data {key: 'location' value: "
                                      "'weights'}}")));
  const std::string precision = "precision e.onnx --shape x=2 --no-verify --out ";
  for (const std::string file : {"weights", "e.onnx", "m.onnx"})
    expect_refusal(file, precision + file);
  for (int run = 0; run < 2; ++run) EXPECT_EQ(lockstep(precision + "mixed.onnx"), 0) << err;
}

}  // namespace
}  // namespace lockstep::test
