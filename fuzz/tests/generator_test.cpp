#include "fuzz/generate/generator.h"

#include <set>

#include "fuzz/campaign/campaign.h"
#include "fuzz/case/analysis.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

Aim aim_at(std::vector<std::string> targets = {}) {
  if (targets.empty()) {
    for (const Op& op : builtin_ops().all()) targets.push_back(op.name);
  }
  return {targets, {}, [](const Dict&) {
            return std::vector<EngineInfo>{{.thresholds = {{"a threshold", 1000}}}};
          }};
}

TEST(Generator, MakesValidProgramsThatSurviveAFile) {
  const Aim aim = aim_at();
  for (int index = 0; index < 1500; ++index) {
    const Case program = generate_case(aim, 5, index);
    ASSERT_EQ(Analysis(program, builtin_ops()).invalid_step != 0, program.expect_error) << index;
    ASSERT_THAT(program.steps.size(), testing::AllOf(testing::Ge(1), testing::Le(8)));
    const Case reread = case_from_json(parse_json(pretty_json(case_to_json(program))));
    ASSERT_EQ(compact_json(case_to_json(reread)), compact_json(case_to_json(program))) << index;
    ASSERT_EQ(reread.inputs, program.inputs) << index;
  }
}

TEST(Generator, DependsOnTheSeedAndTheIndexAlone) {
  const auto text = [](int seed, int index) {
    Case program = generate_case(aim_at(), seed, index);
    program.name.clear();
    return compact_json(case_to_json(program));
  };
  EXPECT_EQ(text(1, 7), text(1, 7));
  EXPECT_NE(text(1, 7), text(2, 7));
  EXPECT_NE(text(1, 7), text(1, 8));
}

TEST(Generator, AimsVectorsAtEachSideOfADeclaredThreshold) {
  const Aim aim = aim_at({"matmul"});
  std::set<std::int64_t> depths;
  for (int index = 0; index < 400; ++index) {
    const Case program = generate_case(aim, 1, index);
    ASSERT_GT(std::ranges::count(program.steps, "matmul", &Step::op), 0);
    for (const auto& [name, spec] : Analysis(program, builtin_ops()).specs) {
      if (spec.shape.rank() == 2 && spec.shape[0] == 1) depths.insert(spec.shape[1]);
    }
  }
  EXPECT_THAT(depths, testing::IsSupersetOf({1, 2, 3, 999, 1000, 1001}));
}

TEST(Campaign, WritesOneShrunkCaseForAFaultThatRecurs) {
  const auto odd_lengths = [](HostTensor& y) {
    if (y.elements() > 1 && y.elements() % 2 == 1) y.set(y.elements() - 1, 12345);
  };
  const Runners runners = runners_with(editing("relu", odd_lengths));
  const TemporaryFolder folder;
  const Report report =
      run_campaign(runners, {.seed = 1, .cases = 100, .ops = {"relu"}, .folder = folder.path()});
  ASSERT_EQ(report.failures.size(), 1);
  EXPECT_GT(report.failures[0].count, 5);

  const LoadedCases written = load_cases({folder.path()}, builtin_ops());
  EXPECT_EQ(written.cases.at(0).program.inputs.at(0).spec.shape, Shape({3}));
  EXPECT_EQ(check_cases(runners, written).tally.failed, 1);
  EXPECT_EQ(check_cases({cpu_runner()}, written).tally.passed, 1);
}

}  // namespace
}  // namespace lockstep::test
