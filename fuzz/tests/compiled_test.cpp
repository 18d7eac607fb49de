// Checking the compiled form of a case.

#include "fuzz/shrink/shrink.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

/// The CPU engine, whose last result is a little off in each compiled run that `goes_wrong`.
class Miscompiling final : public Backend {
 public:
  using Condition = std::function<bool(const Case&, const Trace&)>;

  explicit Miscompiling(Condition goes_wrong) : goes_wrong_(std::move(goes_wrong)) {}

  const std::string& name() const override { return sound_->name(); }
  EngineInfo describe(const Dict& settings) override { return sound_->describe(settings); }
  bool compiles(const Case& test_case) const override { return sound_->compiles(test_case); }
  void explain(Finding& finding, const Case& test_case, const Recurs& recurs) override {
    sound_->explain(finding, test_case, recurs);
  }
  Trace run(const Case& test_case, const StepObserver& observer) override {
    Trace trace = sound_->run(test_case, observer);
    if (!trace.is_compiled || !goes_wrong_(test_case, trace)) return trace;
    Listed& last = trace.values[test_case.graph.steps().back().result];
    HostTensor values = *last;
    values.set(0, values.at(0) + 0.01);
    last = std::make_shared<HostTensor>(values);
    return trace;
  }

 private:
  std::shared_ptr<Backend> sound_ = cpu_backend();
  Condition goes_wrong_;
};

Case two_layers(const std::string& more = R"("config": {"compile": true},)") {
  return parse_case(more + R"(
    "inputs": {"x": {"shape": [3, 5], "random": {"seed": 1}},
               "w": {"shape": [5, 5], "random": {"seed": 2}, "constant": true}},
    "steps": [{"out": "a", "op": "matmul", "in": ["x", "w"]},
              {"out": "b", "op": "exp", "in": ["a"]},
              {"out": "c", "op": "matmul", "in": ["b", "w"]},
              {"out": "d", "op": "tanh", "in": ["c"]}])");
}

Checker wrong_with(const std::string& pass) {
  return Checker({std::make_shared<Miscompiling>([=](const Case&, const Trace& trace) {
    return trace.steps.back().paths.contains("pass." + pass);
  })});
}

TEST(CompiledCases, NameThePassThatAFaultNeedsAndItsKernel) {
  const Verdict verdict = wrong_with("pack_weights")(two_layers());
  ASSERT_EQ(verdict.findings.size(), 1);
  EXPECT_THAT(verdict.findings[0].passes, testing::Optional(ElementsAre("pack_weights")));
  EXPECT_THAT(verdict.findings[0].region, ElementsAre(3, 4));
}

TEST(CompiledCases, AreOnlyThoseThatAskForItAndModels) {
  const Checker checker = wrong_with("fuse_chains");
  Case plain = two_layers("");
  EXPECT_TRUE(checker(plain).passed());
  plain.is_network = true;
  EXPECT_FALSE(checker(plain).passed());
  plain.settings.set("compile", false);
  EXPECT_TRUE(checker(plain).passed());
  EXPECT_TRUE(checker(two_layers(R"("config": {"compile": "gl"},)")).passed());
  EXPECT_FALSE(checker(two_layers(R"("config": {"compile": "cpu"},)")).passed());
}

TEST(CompiledCases, ShowAFaultThatKeepingValuesHides) {
  const Checker checker({std::make_shared<Miscompiling>(
      [](const Case& test_case, const Trace&) { return test_case.graph.outputs().size() == 1; })});
  const Verdict verdict = checker(two_layers());
  ASSERT_EQ(verdict.findings.size(), 1);
  EXPECT_THAT(verdict.findings[0].message, HasSubstr("when more values are kept"));
}

TEST(CompiledCases, ShrinkFromAModelToWhatThePassNeeds) {
  const Checker checker = wrong_with("fuse_products");
  Case model = two_layers("");
  model.is_network = true;
  const Shrunk shrunk = shrink(checker, model, checker(model).findings.at(0));
  EXPECT_EQ(shrunk.test_case.graph.steps().size(), 2);
  EXPECT_EQ(shrunk.test_case.settings, (Dict{{"compile", true}}));
  EXPECT_THAT(*shrunk.finding.passes, testing::Contains("fuse_products"));
}

TEST(CompiledCases, CanExpectAPass) {
  const auto expecting = [](const std::string& pass) {
    return Checker({cpu_backend()})(two_layers(
        R"("config": {"compile": true}, "expect_paths": {"cpu": ["pass.)" + pass + R"("]},)"));
  };
  EXPECT_TRUE(expecting("fuse_products").passed());
  EXPECT_FALSE(expecting("change_layout").passed());
}

}  // namespace
}  // namespace lockstep::test
