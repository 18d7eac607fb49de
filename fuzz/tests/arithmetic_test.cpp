// An engine is held to the arithmetic that it declares: no more, and no less.

#include "fuzz/tests/long_sums.h"

namespace lockstep::test {
namespace {

using namespace fuzz;
using enum FloatFormat;

float nearest(FloatFormat format, double value) {
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  const int bits = significant_bits(format);
  return static_cast<float>(
      std::ldexp(std::nearbyint(std::ldexp(mantissa, bits)), exponent - bits));
}

/// A matmul of matrices that adds a term at a time, and leaves out the last `dropped`.
Tampering product_in(const Arithmetic& formats, std::int64_t dropped = 0) {
  return [=](const Call& call, const Tensor& y) {
    const std::vector<float> a = call.operands[0].to_vector();
    const std::vector<float> b = call.operands[1].to_vector();
    const std::int64_t depth = call.operands[0].shape()[1];
    const std::int64_t columns = y.shape()[1];
    return changed(y, [&](std::span<float> results) {
      for (std::int64_t at = 0; at < std::ssize(results); ++at) {
        float total = 0;
        for (std::int64_t k = 0; k < depth - dropped; ++k) {
          const double left = nearest(formats.operands, a[at / columns * depth + k]);
          total = nearest(formats.accumulator,
                          total + left * nearest(formats.operands, b[k * columns + at % columns]));
        }
        results[at] = nearest(formats.results, total);
      }
    });
  };
}

Verdict declaring(const Arithmetic& declared, const Tampering& actual, const Case& test_case) {
  return Checker(backends_with(
      actual, {.arithmetic_by_op = {{test_case.label_of(1).op, declared}}}))(test_case);
}

TEST(Arithmetic, EachFormatPassesWhenDeclaredAndOnlyThen) {
  for (const std::int64_t k : {5, 600, 5000}) {
    const Case product = one_step("matmul", {{4, k}, {k, 4}});
    for (const auto part :
         {&Arithmetic::operands, &Arithmetic::accumulator, &Arithmetic::results}) {
      const auto with = [&](FloatFormat format) {
        Arithmetic arithmetic;
        arithmetic.*part = format;
        return arithmetic;
      };
      for (const FloatFormat format : {tf32, float16, bfloat16}) {
        SCOPED_TRACE(fmt::format("{}, K = {}", compact_json(print_fields(with(format))), k));
        const Verdict honest = declaring(with(format), product_in(with(format)), product);
        EXPECT_TRUE(honest.passed() && honest.unproven.empty());
        EXPECT_FALSE(declaring({}, product_in(with(format)), product).passed());
        EXPECT_FALSE(declaring(with(format), product_in(with(format), 1), product).passed());
        EXPECT_EQ(declaring(with(format), product_in(with(bfloat16)), product).passed(),
                  format == bfloat16);
      }
    }
  }
}

TEST(Arithmetic, ANarrowAccumulatorHoldsProductsToo) {
  const auto in_halves = [](const Call& call, const Tensor& y) {
    float total = 1;
    for (const float factor : call.operands[0].to_vector())
      total = nearest(float16, total * factor);
    return full(y, {}, total);
  };
  EXPECT_TRUE(declaring({.accumulator = float16}, in_halves, one_step("prod", {{5}})).passed());
  EXPECT_FALSE(declaring({}, in_halves, one_step("prod", {{5}})).passed());
}

TEST(Arithmetic, ATinyAtolLeavesZerosProved) {
  const Case zeros = parse_case(
      R"("inputs": {"x": {"shape": [9], "fill": -1}}, "steps": [{"out": "y", "op": "relu", "in": ["x"]}])");
  const auto unproven_with = [&](double atol) {
    return Checker(backends_with(editing("", {}), {.atol = atol}))(zeros).unproven.size();
  };
  EXPECT_EQ(unproven_with(1e-15), 0);
  EXPECT_EQ(unproven_with(0.1), 1);
}

TEST(Arithmetic, ADeclaredDepthHoldsOnTheUsersOwnValues) {
  const auto running_total = [](const Call& call, const Tensor& y) {
    float total = 0;
    for (const float term : call.operands[0].to_vector()) total += term;
    return full(y, {}, total);
  };
  const Case tenths = parse_case(
      R"("inputs": {"x": {"shape": [100000], "fill": 0.1}}, "steps": [{"out": "y", "op": "sum", "in": ["x"]}])");
  EXPECT_TRUE(declaring({}, running_total, tenths).passed());
  EXPECT_TRUE(declaring({.product_depth = 128}, running_total, tenths).passed());
  EXPECT_EQ(declaring({.sum_depth = 128}, running_total, tenths).findings.at(0).engine, "tampered");
}

TEST(Arithmetic, ADeclaredTransformMaySpreadErrorsButNotLoseATerm) {
  const auto spreading = [](std::int64_t dropped) {
    return [=](const Call& call, const Tensor& y) {
      const Tensor sound = product_in({}, dropped)(call, y);
      return sound + max(abs(sound)) * 1e-6;
    };
  };
  const Case product = one_step("matmul", {{4, 600}, {600, 4}});
  const Arithmetic transform{.transform_error = 1e-5};
  EXPECT_FALSE(declaring({}, spreading(0), product).passed());
  const Verdict honest = declaring(transform, spreading(0), product);
  EXPECT_TRUE(honest.passed() && honest.unproven.empty());
  EXPECT_FALSE(declaring(transform, spreading(1), product).passed());
  EXPECT_FALSE(declaring(transform, product_in({.operands = tf32}), product).passed());
  EXPECT_EQ(declaring({.transform_error = 1e-3}, spreading(0), product).unproven.size(), 1);
}

TEST(Arithmetic, FunctionsGetNoMoreThanTheirDerivation) {
  for (const auto& [op, x, most_ulps] : {std::tuple{"sqrt", 2.0, 5.5},
                                         {"sqrt", 3.99, 6.5},
                                         {"hard_swish", 1.0, 6.0},
                                         {"sigmoid", 12.0, 4.6},
                                         {"softplus", 20.0, 16.0}}) {
    const Case test_case = parse_case(fmt::format(
        R"("inputs": {{"x": {{"shape": [], "fill": {}}}}}, "steps": [{{"out": "y", "op": "{}", "in": ["x"]}}])",
        x, op));
    const auto passes_off_by = [&, name = op](double ulps) {
      return declaring(
                 {}, editing(name, [=](HostTensor& y) { y.set(0, y.at(0) - ulps * ulp(y.at(0))); }),
                 test_case)
          .passed();
    };
    EXPECT_TRUE(passes_off_by(3)) << op;
    EXPECT_FALSE(passes_off_by(std::ceil(most_ulps) + 1)) << op;
  }
}

}  // namespace
}  // namespace lockstep::test
