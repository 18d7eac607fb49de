#include "fuzz/generate/generator.h"

#include <set>

#include "fuzz/case/analysis.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

Aim aim_at(const std::vector<std::string>& targets = builtin_ops().names()) {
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

TEST(Generator, SchedulesCasesPastFarThresholdsAndWhatAFloatCounts) {
  Aim aim = aim_at({"sum"});
  aim.describe = [](const Dict&) {
    return std::vector<EngineInfo>{{.thresholds = {{"far", 70'000}}}};
  };
  std::vector<std::int64_t> large;
  for (int index = 0; index <= 3000; ++index) {
    const std::int64_t elements = generate_case(aim, 1, index).inputs.at(0).spec.shape.elements();
    if (elements >= 69'999) large.push_back(elements);
  }
  EXPECT_EQ(large.size(), 6);
  EXPECT_GT(large.back(), 1 << 24);
}

}  // namespace
}  // namespace lockstep::test
