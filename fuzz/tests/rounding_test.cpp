// Wrong engines that only simulated rounding shows, and right ones that it must let through.

#include "common/tensor/rounding.h"
#include "common/base/split_mix.h"
#include "fuzz/report/render.h"
#include "fuzz/tests/long_sums.h"

namespace lockstep::test {
namespace {

using namespace fuzz;
using testing::StartsWith;

const Rules simulating{.simulator = cpu_engine_factory()};

Tensor in_bfloat16(const Tensor& x) {
  return changed(x, [](std::span<float> values) { round_to(FloatFormat::bfloat16, values); });
}

/// It rounds every result to nearest, after `fault` has had its way with it.
Verdict check_in_bfloat16(const Case& test_case, const Tampering& fault, Tally& tally,
                          const Rules& rules = simulating) {
  const auto engine = [&](const Call& call, const Tensor& y) {
    return in_bfloat16(fault(call, y));
  };
  const Promises promises{
      .arithmetic = {.results = FloatFormat::bfloat16, .rounding = RoundingRule::nearest}};
  const auto fused = make_engine_backend(
      [&](const Dict&) { return std::make_shared<TamperedEngine>(engine, promises); });
  return Checker({std::make_shared<LastValueBackend>(fused)}, rules).check(test_case, tally);
}

Case attention(const std::string& keys = R"("random": {"seed": 2})") {
  return parse_case(
      R"("inputs": {"q": {"shape": [2, 64, 64], "random": {"seed": 1, "low": -3, "high": 3}},
    "k": {"shape": [2, 64, 128], )" +
      keys + R"(}, "v": {"shape": [2, 128, 64], "random": {"seed": 3}}},
    "steps": [{"out": "s", "op": "matmul", "in": ["q", "k"]}, {"out": "p", "op": "softmax", "in": ["s"]},
              {"out": "y", "op": "matmul", "in": ["p", "v"]}])");
}

Tensor unchanged(const Call& /*call*/, const Tensor& y) { return y; }

std::string message_in_bfloat16(const Case& test_case, const Tampering& fault) {
  Tally tally;
  const Verdict verdict = check_in_bfloat16(test_case, fault, tally);
  return verdict.findings.empty() ? "no finding" : verdict.findings[0].message;
}

/// Changes the result of attention's second product, but not in a probe.
Tampering at_the_end(const std::function<float(float, std::int64_t column)>& change) {
  return [=, is_probe = std::make_shared<bool>()](const Call& call, const Tensor& y) {
    if (call.op.name != "matmul") return y;
    // A probe has only whole numbers, or mantissas from 1/2 on.
    const auto is_plain = [](float x) { return x != 0 && std::abs(x) < 0.4F; };
    *is_probe = (y.shape()[-1] == 64 && *is_probe) ||
                std::ranges::none_of(call.operands[1].to_vector(), is_plain);
    return y.shape()[-1] != 64 || *is_probe ? y : changed(y, [&](std::span<float> all) {
      for (std::int64_t i = 0; i < std::ssize(all); ++i) all[i] = change(all[i], i % 64);
    });
  };
}

TEST(Rounding, RoundsTheNumbersOfAStepThatOnlyMovesValues) {
  const Case clipped = parse_case(R"("inputs": {"x": {"shape": [1, 1, 3], "data": [-2, 1, 1]}},
    "steps": [{"out": "p", "op": "avg_pool", "in": ["x"], "attrs": {"window": [1, 1]}},
              {"out": "y", "op": "clip", "in": ["p"], "attrs": {"min": 0.1}}])");
  EXPECT_EQ(message_in_bfloat16(clipped, unchanged), "no finding");
}

TEST(Rounding, GradesAWideRegionAsStatisticalWithItsSensitivity) {
  Tally tally;
  const Verdict verdict = check_in_bfloat16(attention(), unchanged, tally);
  ASSERT_TRUE(verdict.passed());
  ASSERT_EQ(verdict.statistical.size(), 1);
  EXPECT_EQ(total_of(tally.unproven), 0);
  EXPECT_EQ(tally.statistical["matmul"], 1);
  const double sensitivity = verdict.statistical[0].sensitivity;
  EXPECT_LT(sensitivity, 0.01);
  const auto low_by = [&](double times) {
    return at_the_end(
        [=](float y, auto) { return y * static_cast<float>(1 - times * sensitivity); });
  };
  EXPECT_THAT(check_in_bfloat16(attention(), low_by(1.1), tally).statistical, testing::IsEmpty());
  EXPECT_THAT(message_in_bfloat16(attention(), low_by(2)), HasSubstr("too small"));

  Tally without;
  EXPECT_EQ(check_in_bfloat16(attention(), unchanged, without, {}).unproven.size(), 1);
}

TEST(Rounding, SaysWhatIsWrongAndWhere) {
  EXPECT_THAT(message_in_bfloat16(attention(), at_the_end([](float y, auto) { return y * 1.02F; })),
              StartsWith("every result is 2% too large"));
  const auto noisy =
      at_the_end([numbers = std::make_shared<SplitMix>(1)](float y, std::int64_t column) {
        return column < 32 ? y : y * static_cast<float>(1 + 0.1 * (numbers->unit() - 0.5));
      });
  EXPECT_THAT(message_in_bfloat16(attention(), noisy),
              testing::ContainsRegex(
                  "^errors are [0-9.]+ times those of rounding, in the last 32 columns"));
}

TEST(Rounding, PassesConstantRepeatedAndSortedData) {
  for (const char* keys :
       {R"("fill": 0.37)", R"("random": {"seed": 2, "low": -2, "high": 2, "whole": true})",
        R"("ramp": {"start": 1, "step": -0.000122})"}) {
    Tally tally;
    EXPECT_TRUE(check_in_bfloat16(attention(keys), unchanged, tally).passed()) << keys;
    EXPECT_EQ(tally.engines["tampered"].simulations, 1) << keys;
  }
}

TEST(Rounding, EqualSumsMayErrDifferentlyInAPartialTile) {
  const Case test_case = parse_case(
      R"("inputs": {"q": {"shape": [3, 583], "random": {"seed": 1, "low": 0.785, "high": 0.793}},
    "k": {"shape": [583, 33], "fill": -0.166}, "v": {"shape": [33, 8], "ramp": {"start": 0.7, "step": -0.0053}}},
    "steps": [{"out": "s", "op": "matmul", "in": ["q", "k"]}, {"out": "p", "op": "softmax", "in": ["s"]},
              {"out": "y", "op": "matmul", "in": ["p", "v"]}])");
  // Another order of adding moves the last score by a few ULP.
  const Tampering last_column = [](const Call& call, const Tensor& y) {
    if (call.op.name != "matmul" || y.shape()[-1] != 33) return y;
    return changed(y, [](std::span<float> all) {
      for (std::size_t i = 32; i < all.size(); i += 33) all[i] *= all[i] < -70 ? 1 + 0x1p-21F : 1;
    });
  };
  const auto engine = make_engine_backend(
      [&](const Dict&) { return std::make_shared<TamperedEngine>(last_column, Promises()); });
  Tally tally;
  const Verdict verdict =
      Checker({std::make_shared<LastValueBackend>(engine)}, simulating).check(test_case, tally);
  EXPECT_TRUE(verdict.findings.empty()) << verdict.findings[0].message;
  EXPECT_EQ(tally.engines["tampered"].simulations, 1);
}

TEST(Rounding, AFaultThatDoesNotRecurOnFreshValuesLeavesTheStepUnproven) {
  bool is_first = true;
  const Tampering too_large = at_the_end([](float y, auto) { return y * 1.02F; });
  const auto once = [&](const Call& call, const Tensor& y) {
    return y.shape()[-1] == 64 && std::exchange(is_first, false) ? too_large(call, y) : y;
  };
  Tally tally;
  const Verdict verdict = check_in_bfloat16(attention(), once, tally);
  ASSERT_EQ(verdict.unproven.size(), 1);
  EXPECT_EQ(verdict.unproven[0].reason, UnprovenStep::Reason::unconfirmed);
}

TEST(Rounding, ARegionWithAJumpIsNotSimulated) {
  Case floored = attention();
  floored.graph.add_step({"floor", {floored.graph.id_of("y")}});
  Tally tally;
  EXPECT_TRUE(check_in_bfloat16(floored, unchanged, tally).passed());
  EXPECT_EQ(tally.engines["tampered"].simulations, 0);
}

TEST(Rounding, TheReportPlotsTheErrorsAndStrictnessRefusesAStatisticalStep) {
  Record record;
  record.findings =
      check_in_bfloat16(attention(), at_the_end([](float y, auto) { return y * 1.02F; }),
                        record.tally)
          .findings;
  EXPECT_THAT(html_page(record_from_json(record_to_json(record))), HasSubstr("sizes of errors"));

  Record right;
  right.tally.count(check_in_bfloat16(attention(), unchanged, right.tally));
  EXPECT_EQ(right.outcome(), Outcome::passed);
  EXPECT_EQ(record_to_json(right).as_dict().at("summary").as_dict().at("statistical"), Value(1));
  right.proof = Proof::demanded;
  EXPECT_EQ(right.outcome(), Outcome::failed);
}

TEST(Rounding, AnEngineThatMayRoundEitherWayHasItsBiasReported) {
  const auto cut = [](const Call&, const Tensor& y) {
    return changed(y, [](std::span<float> values) {
      for (float& value : values)
        value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & ~0xffffU);
    });
  };
  const Case product = one_step("exp", {{64, 64}});
  Promises promises{.arithmetic = {.results = FloatFormat::bfloat16}};
  Record record{.engines = {{"tampered"}}};
  EXPECT_TRUE(
      Checker(backends_with(cut, promises), simulating).check(product, record.tally).passed());
  EXPECT_THAT(summarise(record), HasSubstr("rounded toward zero, by 0.5"));
  promises.arithmetic.rounding = RoundingRule::nearest;
  EXPECT_THAT(Checker(backends_with(cut, promises), simulating)(product).findings.at(0).message,
              StartsWith("it rounds toward zero"));
}

}  // namespace
}  // namespace lockstep::test
