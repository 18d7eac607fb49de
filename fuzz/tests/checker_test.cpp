// Proof that the checker can fail.

#include "engine_cpu/workspace.h"
#include "fuzz/shrink/shrink.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

const Case& five_steps() {
  static const Case test_case = parse_case(R"(
    "inputs": {"x": {"shape": [3, 7, 5], "ramp": {}}, "w": {"shape": [5, 4], "random": {"seed": 3}}},
    "steps": [{"out": "a", "op": "relu", "in": ["x"]},
              {"out": "b", "op": "exp", "in": ["a"]},
              {"out": "c", "op": "matmul", "in": ["a", "w"], "attrs": {"activation": "relu"}},
              {"out": "d", "op": "sum", "in": ["c"], "attrs": {"axes": [1]}},
              {"op": "dispose", "in": ["a"]}])");
  return test_case;
}

/// Expects the tampered engine alone to be blamed, at `step`, and gives the shrunk case.
Case caught(const Tampering& tampering, int step, Fault kind) {
  const Checker checker(backends_with(tampering));
  const Verdict verdict = checker(five_steps());
  EXPECT_EQ(verdict.findings.size(), 1);
  const Finding finding = confirm(checker, five_steps(), verdict.findings.at(0)).value();
  EXPECT_EQ(finding.engine, "tampered");
  EXPECT_EQ(finding.step, step);
  EXPECT_EQ(finding.kind, kind) << finding.message;

  const Case shrunk = shrink(checker, five_steps(), finding).test_case;
  Case replayed = case_from_json(parse_json(pretty_json(case_to_json(shrunk))));
  EXPECT_TRUE(confirm(checker, replayed, finding).value().same_fault(finding));
  return replayed;
}

std::int64_t input_elements(const Case& test_case) {
  std::int64_t elements = 0;
  for (const Input& input : test_case.graph.inputs()) elements += input.spec.shape.elements();
  return elements;
}

const Tampering nothing = [](const Call&, const Tensor& result) { return result; };

TEST(Checker, PassesSoundEngines) {
  EXPECT_TRUE(Checker(backends_with(nothing))(five_steps()).passed());
}

TEST(Checker, CatchesOneCorruptElement) {
  const auto third_element = [](HostTensor& y) {
    if (y.elements() > 2) y.set(2, y.at(2) + 0.01);
  };
  const Case shrunk = caught(editing("matmul", third_element), 3, Fault::value);
  EXPECT_EQ(shrunk.graph.steps().size(), 1);
  EXPECT_LE(input_elements(shrunk), 4);
  EXPECT_TRUE(shrunk.graph.steps()[0].attributes.empty());
}

TEST(Checker, CatchesNanForInfinity) {
  const auto lose_infinity = [](HostTensor& y) {
    std::ranges::replace(y.values<float>(), inf, nan);
  };
  const Case shrunk = caught(editing("exp", lose_infinity), 2, Fault::value);
  EXPECT_EQ(shrunk.graph.steps().size(), 1);
  EXPECT_EQ(input_elements(shrunk), 1);
}

TEST(Checker, CatchesAWrongShape) {
  const auto flatten_sums = [](const Call& call, const Tensor& y) {
    return call.op.name == "sum" ? reshape(y, {-1}) : y;
  };
  const Case shrunk = caught(flatten_sums, 4, Fault::shape);
  EXPECT_EQ(shrunk.graph.steps().size(), 1);
  EXPECT_EQ(input_elements(shrunk), 1);
}

TEST(Checker, CatchesAKeptTemporary) {
  const auto keep = [kept = std::vector<Tensor>()](const Call& call, const Tensor& y) mutable {
    if (call.op.name == "matmul") kept.push_back(relu(y));
    return y;
  };
  const Case shrunk = caught(keep, 3, Fault::memory);
  EXPECT_EQ(shrunk.graph.steps().size(), 1);
  EXPECT_EQ(input_elements(shrunk), 2);
}

TEST(Checker, CatchesARefusalOfAValidStep) {
  const auto refuse = [](const Call& call, const Tensor& y) {
    if (call.op.name == "exp") throw LimitError("no room");
    return y;
  };
  EXPECT_EQ(caught(refuse, 2, Fault::error).graph.steps().size(), 1);
}

TEST(Checker, BlamesTheLateStepThatSpoilsAnEarlyResult) {
  const auto spoil = [earlier = std::weak_ptr<cpu::Memory>()](const Call& call,
                                                              const Tensor& y) mutable {
    if (call.op.name == "exp") earlier = cpu::Array::of(y).storage;
    if (call.op.name == "sum" && !earlier.expired())
      *reinterpret_cast<float*>(earlier.lock()->address) = -1;
    return y;
  };
  EXPECT_EQ(caught(spoil, 4, Fault::value).graph.steps().size(), 2);
}

TEST(Checker, BlamesEnginesThatAgreeOnAWrongAnswer) {
  const Tampering zero = editing("relu", [](HostTensor& y) { y.set(0, 0); });
  const auto wrong = backends_with(zero)[1];
  EXPECT_FALSE(Checker({wrong, wrong})(five_steps()).passed());
}

TEST(Checker, LetsAnErrorWithinItsBoundPassAndDoesNotPileItUp) {
  const auto by_ulps = [](int ulps) {
    return Checker(backends_with(
        editing("log", [=](HostTensor& y) { y.set(0, y.at(0) + ulps * ulp(y.at(0))); })));
  };
  const Case test_case = parse_case(R"("inputs": {"x": {"shape": [1], "fill": 1e30}},
    "steps": [{"out": "a", "op": "log", "in": ["x"]}, {"out": "b", "op": "exp", "in": ["a"]}])");
  EXPECT_TRUE(by_ulps(14)(test_case).passed());
  EXPECT_FALSE(by_ulps(18)(test_case).passed());
}

TEST(Checker, ShrinksAwayADtypeThatDoesNotMatter) {
  const Checker checker(backends_with(editing("gather", [](HostTensor& y) { y.set(0, 99); })));
  const Case test_case =
      parse_case(R"("inputs": {"x": {"shape": [3], "dtype": "int32", "data": [4, 5, 6]},
    "at": {"shape": [], "dtype": "int32", "fill": 0}}, "steps": [{"out": "y", "op": "gather", "in": ["x", "at"]}])");
  const Case shrunk = shrink(checker, test_case, checker(test_case).findings.at(0)).test_case;
  EXPECT_EQ(shrunk.graph.inputs().at(0).spec.dtype, DType::float32);
  EXPECT_EQ(shrunk.graph.inputs().at(1).spec.dtype, DType::int32);
}

TEST(Checker, ShrinksToWhatAWrongKnownAnswerDependsOn) {
  Case test_case = five_steps();
  test_case.settings = {{"poison", true}};
  test_case.expect.answers["b"] = {.shape = {3, 7, 5}, .values = Numbers(105)};
  const Checker checker({cpu_backend()});
  const Case shrunk = shrink(checker, test_case, checker(test_case).findings.at(0)).test_case;
  const Case wanted =
      test_case.with({test_case.graph.inputs()[0]}, test_case.prefix(2).graph.steps());
  EXPECT_EQ(graph_to_json(shrunk.graph, {}), graph_to_json(wanted.graph, {}));
  EXPECT_TRUE(shrunk.settings.empty());
}

TEST(Checker, HoldsACaseToWhatItExpects) {
  const auto message = [](const std::string& expectation) {
    const Verdict verdict = Checker({cpu_backend()})(parse_case(
        R"("inputs": {"x": {"shape": [2], "data": [-1, 2]}},
           "steps": [{"out": "y", "op": "relu", "in": ["x"]}], )" +
        expectation));
    return verdict.passed() ? "passed" : verdict.findings.at(0).message;
  };
  EXPECT_EQ(message(R"("expect": {"y": {"shape": [2], "data": [-0.0, 2.1], "rtol": 0.05}})"),
            "passed");
  EXPECT_THAT(message(R"("expect": {"y": {"shape": [2], "data": [0, 2.1]}})"),
              HasSubstr("known answer"));
  EXPECT_EQ(message(R"("expect_memory": {"tensors": 1, "bytes": 8})"), "passed");
  EXPECT_THAT(message(R"("expect_memory": {"bytes": 4})"), HasSubstr("expects 1 of 4 bytes"));
  EXPECT_THAT(message(R"("expect_paths": {"cpu": ["matmul.gemm"]})"), HasSubstr("expected path"));
  EXPECT_THAT(message(R"("expect_error": true)"), HasSubstr("every step was accepted"));
}

}  // namespace
}  // namespace lockstep::test
