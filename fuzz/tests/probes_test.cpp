// Wrong engines that a long sum's bound alone would let through.

#include <bit>
#include <numeric>

#include "fuzz/reference/error_bound.h"
#include "fuzz/shrink/shrink.h"
#include "fuzz/tests/long_sums.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

Tensor with_11_bits(const Tensor& x) {
  return changed(x, [](std::span<float> values) {
    for (float& value : values)
      value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & ~0x1fffU);
  });
}

Tensor in_tf32(const Call& call, const Tensor& /*result*/) {
  return run_op(call.op.name, collect<Tensor>(call.operands, with_11_bits), call.any_options);
}

Tensor without_the_last_term(const Call& call, const Tensor& y) {
  std::vector<Tensor> operands(call.operands.begin(), call.operands.end());
  const std::int64_t last_axis = operands.back().shape()[-1];
  operands.back() = changed(operands.back(), [&](std::span<float> values) {
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (call.op.name == "sum" ? (i + 1) % last_axis == 0 : i >= std::ssize(values) - last_axis)
        values[i] = 0;
    }
  });
  return y.engine().run(call.op, operands, call.any_options);
}

std::string message_for(const Tampering& tampering, const Case& test_case) {
  const Verdict verdict = Checker(backends_with(tampering))(test_case);
  if (verdict.findings.size() != 1) return "not just one finding";
  EXPECT_EQ(verdict.findings[0].engine, "tampered");
  return verdict.findings[0].message;
}

const std::map<std::string, Tampering> faults{
    {"operands keep 11 bits", in_tf32},
    {"sums keep 11 bits", [](const Call&, const Tensor& y) { return with_11_bits(y); }},
    {"results are 1.001 times", [](const Call&, const Tensor& y) { return y * 1.001; }},
    {"the last term is missing", without_the_last_term}};

TEST(Probes, CatchEachFaultAtEachLength) {
  for (const std::int64_t k : {64, 512, 1024, 4096}) {
    for (const Case& test_case : long_sums(k)) {
      for (const auto& [name, fault] : faults)
        EXPECT_THAT(message_for(fault, test_case), HasSubstr("elements differ")) << name << k;
    }
  }
}

TEST(Probes, SayWhatTheyShow) {
  for (const Case& test_case : long_sums(25'088)) {
    for (const auto& [name, fault] : faults)
      EXPECT_THAT(message_for(fault, test_case), testing::StartsWith(name));
  }
  const auto zeros = [](const Call&, const Tensor& y) { return y * 0; };
  EXPECT_THAT(message_for(zeros, one_step("sum", {{224, 224, 3}})), HasSubstr("results are 0"));
}

TEST(Probes, CoverSoftmaxNormsPoolsAndScans) {
  const auto slightly_large = [](const Call&, const Tensor& y) { return y * 1.0002; };
  for (const Case& test_case :
       {one_step("softmax", {{2, 20'000}}), one_step("logsumexp", {{20'000}}),
        one_step("layer_norm", {{2, 20'001}}), one_step("mean", {{20'000, 2}}, {{"axes", List{0}}}),
        one_step("avg_pool", {{100, 100, 2}}, {{"window", List{100, 100}}})}) {
    EXPECT_THAT(message_for(slightly_large, test_case), HasSubstr("probed with"))
        << test_case.label_of(1).op;
    const Verdict sound = Checker({cpu_backend()})(test_case);
    EXPECT_TRUE(sound.passed() && sound.unproven.empty()) << test_case.label_of(1).op;
  }
  const auto late_bits_lost =
      editing("cumsum", [](HostTensor& y) { y.set(19'999, y.at(19'999) * 1.0002); });
  EXPECT_THAT(message_for(late_bits_lost, one_step("cumsum", {{20'000}})),
              HasSubstr("probed with"));
}

TEST(Probes, PassAnEngineThatAddsATermAtATime) {
  const auto running_total = [](const Call& call, const Tensor& y) {
    const std::vector<float> terms = call.operands[0].to_vector();
    return full(y, {}, std::accumulate(terms.begin(), terms.end(), 0.0F));
  };
  Tally tally;
  EXPECT_TRUE(
      Checker(backends_with(running_total)).check(one_step("sum", {{131'072}}), tally).passed());
  EXPECT_EQ(tally.engines["tampered"].weak_checks, 1);
  EXPECT_EQ(tally.engines["tampered"].ops["sum"], 1);
  EXPECT_EQ(total_of(tally.unproven), 0);
  EXPECT_GT(tally.largest_difference.share, 0);
}

TEST(Probes, FindWhatShrinksAndReplays) {
  const auto only_when_long = [](const Call& call, const Tensor& y) {
    return call.operands[0].shape()[-1] > 5000 ? in_tf32(call, y) : y;
  };
  const Checker checker(backends_with(only_when_long));
  const Case whole = one_step("matmul", {{4, 6000}, {6000, 3}});
  const Case shrunk = shrink(checker, whole, checker(whole).findings.at(0)).test_case;
  EXPECT_EQ(shrunk.graph.inputs().at(0).spec.shape.elements(), 5001);
  EXPECT_FALSE(checker(case_from_json(case_to_json(shrunk))).passed());
}

TEST(Probes, ComeTwiceForACallThatDoes) {
  // As an engine that specialises a call the second time, and then loses bits.
  const auto specialising = make_engine_backend([](const Dict&) {
    return std::make_shared<TamperedEngine>([calls = 0](const Call& call, const Tensor& y) mutable {
      return ++calls > 1 ? in_tf32(call, y) : y;
    });
  });
  Case test_case = one_step("matmul", {{3, 4096}, {4096, 2}});
  EXPECT_TRUE(Checker({specialising})(test_case).passed());
  test_case.graph.add_step({"matmul", test_case.graph.steps()[0].operands});
  EXPECT_EQ(Checker({specialising})(test_case).findings.at(0).step, 2);
}

TEST(Probes, ProveNothingThroughASaturatedActivation) {
  const Verdict verdict =
      Checker({cpu_backend()})(one_step("matmul", {{40'000}, {40'000}}, {{"activation", "relu6"}}));
  ASSERT_EQ(verdict.unproven.size(), 1);
  EXPECT_THAT(verdict.unproven[0].engines, ElementsAre("cpu"));
}

TEST(Tolerances, BlameTheEngineThatIsFurtherFromTheReferenceHoweverWeakTheBound) {
  const auto inexact = [](const Call& call, const Tensor& y) {
    return call.operands[0].read().at(0) == 0.1F ? y * 1.001 : y;
  };
  const Case test_case = parse_case(
      R"("inputs": {"x": {"shape": [100000], "fill": 0.1}}, "steps": [{"out": "y", "op": "sum", "in": ["x"]}])");
  Backends backends = backends_with(inexact);
  for (int turn = 0; turn < 2; ++turn, std::ranges::reverse(backends))
    EXPECT_EQ(Checker(backends, {.tolerances = {{"", {1e-4, 0}}}})(test_case).findings.at(0).engine,
              "tampered");
}

/// A weak range in any element keeps the reference to its naive loops.
Operands for_naive_loops(const std::vector<const HostTensor*>& tensors) {
  return Operands(collect<std::shared_ptr<const Operand>>(tensors, [&](const HostTensor* tensor) {
    auto operand = std::make_shared<Operand>(*tensor);
    operand->ranges.assign(operand->values.begin(), operand->values.end());
    operand->ranges[0].weak = tensor == tensors[0];
    return operand;
  }));
}

TEST(ProductTables, AllowWhatTheNaiveReferenceDoes) {
  const Dict window{
      {"strides", List{2, 1}}, {"dilations", List{1, 2}}, {"padding", List{3, 0, 1, 2}}};
  for (const Case& test_case :
       {one_step("matmul", {{2, 1, 13, 40}, {3, 40, 11}, {11}}),
        one_step("matmul", {{40, 13}, {11, 40}}, {{"transpose_a", true}, {"transpose_b", true}}),
        one_step("matmul", {{70}, {2, 70, 70}}, {{"transpose_a", true}}),
        one_step("matmul", {{70, 70}, {70}}, {{"transpose_b", true}}),
        one_step("conv2d", {{2, 9, 8, 5}, {3, 2, 5, 9}}, window),
        one_step("conv2d", {{5, 9, 8}, {3, 2, 5, 9}}, window.overlaid({{"layout", "nchw"}}))}) {
    // Plain floats; then whole numbers and halves, with zeros among them.
    for (const float grain : {0.0F, 1.0F, 0.5F}) {
      auto tensors = collect<HostTensor>(test_case.graph.inputs(),
                                         [](const Input& input) { return *input.values(); });
      for (HostTensor& tensor : tensors) {
        for (float& value : tensor.values<float>())
          value = grain == 0 ? value : grain * std::round(2 * value);
      }
      const auto pointers =
          collect<const HostTensor*>(tensors, [](const HostTensor& x) { return &x; });
      const Step& step = test_case.graph.steps()[0];
      const Evaluation fast(builtin_entries().at(step.op), step.options, {pointers, 0});
      const Evaluation naive(builtin_entries().at(step.op), step.options,
                             for_naive_loops(pointers));
      double furthest = 0;
      for_each_index(fast.expected().sizes, [&](const Index& at) {
        for (const auto part : {&Allowed::value, &Allowed::low, &Allowed::high})
          furthest = std::max(
              furthest, std::abs(fast.expected().at(at).*part - naive.expected().at(at).*part));
      });
      EXPECT_LT(furthest, 1e-13) << step.op << grain;
    }
  }
}

TEST(ProductTables, CoverTheRangesThatTheNaiveReferenceCarries) {
  const Case test_case = one_step("matmul", {{13, 40}, {40, 11}});
  const Graph::Listed a = test_case.graph.inputs()[0].values();
  const Graph::Listed b = test_case.graph.inputs()[1].values();
  const Step& step = test_case.graph.steps()[0];
  const Evaluation fast(builtin_entries().at("matmul"), step.options,
                        Operands({a.get(), b.get()}, 0).rounded_to(FloatFormat::tf32));
  const Evaluation naive(fast.entry, step.options,
                         for_naive_loops({a.get(), b.get()}).rounded_to(FloatFormat::tf32));
  for_each_index(fast.expected().sizes, [&](const Index& at) {
    const Allowed wide = fast.expected().at(at);
    const Allowed narrow = naive.expected().at(at);
    ASSERT_TRUE(wide.accepts(narrow.low) && wide.accepts(narrow.high));
    ASSERT_LT(wide.radius(), 2 * narrow.radius());
  });
}

}  // namespace
}  // namespace lockstep::test
