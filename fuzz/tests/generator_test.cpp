#include "fuzz/generate/generator.h"

#include <set>

#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

GeneratorConfig aim_at(const std::vector<std::string>& targets = builtin_ops().names()) {
  return {targets, {}, [](const Dict&) {
            return std::vector<EngineInfo>{{.thresholds = {{"a threshold", 1000}}}};
          }};
}

TEST(Generator, MakesValidCasesThatSurviveAFile) {
  const GeneratorConfig config = aim_at();
  for (int index = 0; index < 1500; ++index) {
    const Case test_case = generate_case(config, 5, index);
    ASSERT_EQ(test_case.graph.invalid_step() != 0, test_case.expect.error) << index;
    ASSERT_THAT(test_case.graph.steps().size(), testing::AllOf(testing::Ge(1), testing::Le(8)));
    const Case reread = case_from_json(parse_json(pretty_json(case_to_json(test_case))));
    ASSERT_EQ(compact_json(case_to_json(reread)), compact_json(case_to_json(test_case))) << index;
    for (std::size_t i = 0; i < reread.graph.inputs().size(); ++i)
      ASSERT_EQ(*reread.graph.inputs()[i].values(), *test_case.graph.inputs()[i].values()) << index;
  }
}

TEST(Generator, DependsOnTheSeedAndTheIndexAlone) {
  const auto text = [](int seed, int index) {
    Case test_case = generate_case(aim_at(), seed, index);
    test_case.name.clear();
    return compact_json(case_to_json(test_case));
  };
  EXPECT_EQ(text(1, 7), text(1, 7));
  EXPECT_NE(text(1, 7), text(2, 7));
  EXPECT_NE(text(1, 7), text(1, 8));
}

TEST(Generator, AimsVectorsAtEachSideOfADeclaredThreshold) {
  const GeneratorConfig config = aim_at({"matmul"});
  std::set<std::int64_t> depths;
  for (int index = 0; index < 400; ++index) {
    const Case test_case = generate_case(config, 1, index);
    ASSERT_GT(std::ranges::count(test_case.graph.steps(), "matmul", &Step::op), 0);
    for (Id value = 0; value < test_case.graph.value_count(); ++value) {
      const TensorSpec& spec = test_case.graph.spec_of(value);
      if (spec.shape.rank() == 2 && spec.shape[0] == 1) depths.insert(spec.shape[1]);
    }
  }
  EXPECT_THAT(depths, testing::IsSupersetOf({1, 2, 3, 999, 1000, 1001}));
}

TEST(Generator, SchedulesCasesPastFarThresholdsAndWhatAFloatCounts) {
  GeneratorConfig config = aim_at({"sum"});
  config.real_period = 0;
  config.describe = [](const Dict&) {
    return std::vector<EngineInfo>{{.thresholds = {{"far", 70'000}}}};
  };
  std::vector<std::int64_t> large;
  for (int index = 0; index <= 3000; ++index) {
    const std::int64_t elements =
        generate_case(config, 1, index).graph.inputs().at(0).spec.shape.elements();
    if (elements >= 69'999) large.push_back(elements);
  }
  EXPECT_EQ(large.size(), 6);
  EXPECT_GT(large.back(), 1 << 24);
}

TEST(Generator, GivesOneDesignToSeveralCasesThatNeedProgramsOfTheirOwn) {
  GeneratorConfig config = aim_at();
  config.has_compiler = config.builds_programs = true;
  const auto parts = [&](int seed, int index) {
    const Dict json = case_to_json(generate_case(config, seed, index)).as_dict();
    return std::pair(compact_json(json.at("steps")), compact_json(json.at("inputs")));
  };
  // A network, and a call that comes again.
  for (const auto& [first, period] : {std::pair{100, 499}, {402, 403}}) {
    EXPECT_EQ(parts(1, first).first, parts(1, first + 7 * period).first);
    EXPECT_NE(parts(1, first).second, parts(1, first + 7 * period).second);
    EXPECT_NE(parts(1, first).first, parts(1, first + 8 * period).first);
    EXPECT_NE(parts(1, first).first, parts(2, first).first);
  }
}

TEST(Generator, MakesSeveralAxesLargeAtOnceWithNothingDeclared) {
  const GeneratorConfig config{
      {"matmul"}, {}, [](const Dict&) { return std::vector<EngineInfo>(1); }};
  int large_products = 0;
  std::int64_t most_elements = 0;
  for (int index = 30; index < 3000; index += 31) {
    const Graph graph = generate_case(config, 1, index).graph;
    const Step& step = graph.steps().back();
    const auto is_large = [&](Id id) {
      const Shape shape = graph.spec_of(id).shape.padded_to(Shape::max_rank);
      most_elements = std::max(most_elements, shape.elements());
      return std::min(shape[-2], shape[-1]) >= 32;
    };
    large_products += is_large(step.operands[0]) && is_large(step.operands[1]) ? 1 : 0;
  }
  EXPECT_GT(large_products, 10);
  EXPECT_GT(most_elements, 1 << 17);
}

}  // namespace
}  // namespace lockstep::test
