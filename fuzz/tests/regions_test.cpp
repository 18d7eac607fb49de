// Checking through values that went unseen.

#include "common/base/split_mix.h"
#include "engine_cpu/workspace.h"
#include "fuzz/generate/generator.h"
#include "fuzz/shrink/shrink.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

/// Shows only the inputs and the last result, as an engine that takes whole graphs would.
class WholeGraphBackend final : public Backend {
 public:
  explicit WholeGraphBackend(const Tampering& tampering) : inner_(backends_with(tampering)[1]) {}

  const std::string& name() const override { return inner_->name(); }
  EngineInfo describe(const Dict& settings) override { return inner_->describe(settings); }
  Trace run(const Case& test_case, const StepObserver& observer) override {
    Trace trace = inner_->run(test_case, observer);
    const auto& steps = test_case.graph.steps();
    for (std::size_t i = 0; i + 1 < steps.size(); ++i) trace.values[steps[i].result] = nullptr;
    return trace;
  }

 private:
  std::shared_ptr<Backend> inner_;
};

Case three_steps(const std::string& more = "") {
  return parse_case(more + R"(
    "inputs": {"x": {"shape": [3, 5], "random": {"seed": 1}}, "w": {"shape": [5, 4], "random": {"seed": 2}}},
    "steps": [{"out": "a", "op": "matmul", "in": ["x", "w"]},
              {"out": "b", "op": "exp", "in": ["a"]},
              {"out": "c", "op": "softmax", "in": ["b"]}])");
}

Checker seeing_only_the_end(const std::string& op, double factor) {
  const auto scale_one = [=](HostTensor& y) { y.set(0, y.at(0) * factor); };
  return Checker({std::make_shared<WholeGraphBackend>(editing(op, scale_one))});
}

TEST(Regions, ShowAFaultInAnyOfThreeStepsByTheirEndAlone) {
  for (const char* op : {"matmul", "exp", "softmax"}) {
    const Verdict verdict = seeing_only_the_end(op, 1.001)(three_steps());
    ASSERT_EQ(verdict.findings.size(), 1) << op;
    EXPECT_EQ(verdict.findings[0].kind, Fault::value);
    EXPECT_EQ(verdict.findings[0].step, 3);
    EXPECT_THAT(verdict.findings[0].region, ElementsAre(1, 2, 3));
  }
}

TEST(Regions, LetAnErrorWithinAHiddenStepsBoundPass) {
  Tally tally;
  EXPECT_TRUE(seeing_only_the_end("exp", 1 + 7 * epsilon).check(three_steps(), tally).passed());
  EXPECT_EQ(tally.engines["tampered"].regions, 1);
  EXPECT_EQ(tally.engines["tampered"].weak_regions, 0);
  EXPECT_EQ(tally.engines["tampered"].checks, 0);
}

TEST(Regions, ShrinkToTheStepThatIsWrong) {
  const Checker checker = seeing_only_the_end("exp", 1.001);
  const Case shrunk =
      shrink(checker, three_steps(), checker(three_steps()).findings.at(0)).test_case;
  EXPECT_EQ(shrunk.graph.steps().size(), 2);
  EXPECT_EQ(std::ranges::count(shrunk.graph.steps(), "exp", &Step::op), 1);
}

TEST(Regions, CatchAFaultThatKeepingEveryValueWouldHide) {
  // As if exp had worked in the place of its operand, once that is released.
  const auto fused = [operand = std::weak_ptr<cpu::Memory>()](const Call& call,
                                                              const Tensor& y) mutable {
    if (call.op.name == "exp") operand = cpu::Array::of(call.operands[0]).storage;
    return call.op.name == "softmax" && operand.expired() ? y * 1.001 : y;
  };
  const Checker checker(backends_with(fused));
  EXPECT_TRUE(checker(three_steps()).passed());
  const Verdict verdict = checker(three_steps(R"("outputs": ["c"],)"));
  ASSERT_EQ(verdict.findings.size(), 1);
  EXPECT_THAT(verdict.findings[0].region, ElementsAre(1, 2, 3));
}

TEST(Regions, GiveWayToTheStepThatIsWrongOnItsOwn) {
  const Checker checker(backends_with(editing("exp", [](HostTensor& y) { y.set(0, -1); })));
  const Finding finding = checker(three_steps(R"("outputs": ["c"],)")).findings.at(0);
  EXPECT_EQ(finding.op, "exp");
  EXPECT_TRUE(finding.region.empty());
}

/// Some operands that an engine may have had, and ranges that hold them.
std::pair<Operands, Operands> somewhere_near(const Graph& graph, const Step& step,
                                             const Trace& trace, SplitMix& rng) {
  std::vector<std::shared_ptr<const Operand>> points;
  std::vector<std::shared_ptr<const Operand>> ranges;
  for (const Id id : step.operands) {
    if (id == Graph::none) {
      points.emplace_back();
      ranges.emplace_back();
      continue;
    }
    HostTensor moved = *trace.values[id];
    std::vector<Allowed> around;
    for (std::int64_t i = 0; i < moved.elements(); ++i) {
      const double value = around.emplace_back(moved.at(i)).value;
      if (!(std::abs(value) < 1e9) || rng.unit() < 0.5) continue;
      const double room = std::pow(10, -6 * rng.unit()) * (std::abs(value) + rng.unit());
      const auto near = [&] {
        if (moved.dtype() == DType::boolean) return std::round(rng.unit());
        const double other = value + (2 * rng.unit() - 1) * room;
        return moved.dtype() == DType::int32 ? std::round(other) + 0.0 : static_cast<float>(other);
      };
      moved.set(i, near());
      for (const double other : {moved.at(i), near()}) around.back().include(other);
    }
    points.push_back(std::make_shared<Operand>(moved));
    ranges.push_back(
        std::make_shared<Operand>(points.back()->sizes, graph.spec_of(id).dtype, around));
  }
  return {Operands(points), Operands(ranges)};
}

TEST(Regions, CarryRangesThatCoverWhatAnyOperandsWithinThemAllow) {
  const auto backend = cpu_backend();
  SplitMix rng(1);
  for (const std::string& op : builtin_ops().names()) {
    const GeneratorConfig config{{op}, {}, [](const Dict&) { return std::vector<EngineInfo>(1); }};
    const auto& reference = builtin_entries().at(op).reference;
    for (int index = 0; index < 25; ++index) {
      const Case test_case = generate_case(config, 1, index).exposed();
      const Trace trace = backend->run(test_case, [](int) {});
      for (const Step& step : test_case.graph.steps()) {
        if (step.op != op || !step.options.has_value()) continue;
        const auto [points, ranges] = somewhere_near(test_case.graph, step, trace, rng);
        const Expected narrow = reference(points, step.options);
        const Expected wide = reference(ranges, step.options);
        int uncovered = 0;
        for_each_index(narrow.sizes, [&](const Index& at) {
          const Allowed inner = narrow.at(at);
          const Allowed outer = wide.at(at);
          for (const double result : {inner.low, inner.high, not_a_number, infinity, -infinity}) {
            const float held =
                static_cast<float>(std::abs(result) > 3e38 ? result * infinity : result);
            uncovered += inner.accepts(held) && !outer.accepts(held) ? 1 : 0;
          }
        });
        EXPECT_EQ(uncovered, 0) << op << " in case " << index;
      }
    }
  }
}

}  // namespace
}  // namespace lockstep::test
