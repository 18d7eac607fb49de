#include <cfloat>
#include <numeric>

#include "common/tests/support.h"
#include "fuzz/reference/entry.h"
#include "fuzz/reference/error_bound.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

Allowed sum_of(const Numbers& terms) {
  Sum total;
  for (const double term : terms) total.add(term);
  return total.total();
}

TEST(Bounds, EveryOpHasAnEntry) {
  for (const Op& op : builtin_ops().all())
    EXPECT_TRUE(builtin_entries().contains(op.name)) << op.name;
  EXPECT_EQ(builtin_entries().size(), builtin_ops().all().size());
}

TEST(Bounds, TheShortcutsOfArithmeticGiveWhatEveryCornerDoes) {
  const Numbers ends{-FLT_MAX, -3, -2, -1.5, -FLT_MIN, -0.0, 0.0, 1e-30, 1.5, 1.75, 2, 1e30};
  std::vector<Allowed> ranges{infinity, not_a_number, Allowed::anything(1)};
  for (std::size_t low = 0; low < ends.size(); ++low) {
    for (std::size_t high = low; high < ends.size(); ++high)
      ranges.emplace_back(ends[low]).high = ends[high];
  }
  const auto parts = [](const Allowed& x) {
    return std::tuple(std::bit_cast<std::uint64_t>(x.low), std::bit_cast<std::uint64_t>(x.high),
                      x.nan, x.plus_infinity, x.minus_infinity, x.weak);
  };
  for (const Allowed& a : ranges) {
    // An absolute error too small to matter takes the general way.
    if (a.low * a.high > 0) {
      ASSERT_EQ(parts(a.widened(3)), parts(a.widened(3, 1e-300)));
    }
    for (const Allowed& b : ranges) {
      const auto at_corners = [&](double (*function)(double, double)) {
        return mapped(a, b, function);
      };
      ASSERT_EQ(parts(a + b),
                parts(at_corners([](double x, double y) { return x + y; }).rounded()));
      ASSERT_EQ(parts(a - b),
                parts(at_corners([](double x, double y) { return x - y; }).rounded()));
      ASSERT_EQ(parts(a * b),
                parts(at_corners([](double x, double y) { return x * y; }).rounded()));
      ASSERT_EQ(parts(a / b),
                parts(at_corners([](double x, double y) { return x / y; }).widened(division_ulps)));
    }
  }
}

TEST(Bounds, ASumOfSmallIntegersIsExact) {
  EXPECT_EQ(sum_of(Numbers(100'000, 3)).radius(), 0);
  EXPECT_GT(sum_of({0x1p24, 1}).radius(), 0);
}

TEST(Bounds, ASumAllowsEveryOrder) {
  std::vector<float> terms{1e8F, 1.5F, -1e8F, 0.3F, 7.7F};
  const Allowed allowed = sum_of({terms.begin(), terms.end()});
  std::ranges::sort(terms);
  do {
    EXPECT_TRUE(allowed.accepts(std::accumulate(terms.begin(), terms.end(), 0.0F)));
  } while (std::ranges::next_permutation(terms).found);
  EXPECT_FALSE(allowed.accepts(200));
}

TEST(Bounds, ASumThatCouldHideATermIsWeak) {
  EXPECT_FALSE(sum_of(Numbers(100, 0.1)).weak);
  EXPECT_TRUE(sum_of(Numbers(3000, 0.1)).weak);
}

TEST(Bounds, SpecialValuesMustMatchInKind) {
  EXPECT_TRUE(sum_of({inf, 1}).accepts(inf));
  EXPECT_FALSE(sum_of({inf, 1}).accepts(nan));
  EXPECT_FALSE(sum_of({inf, 1}).accepts(FLT_MAX));
  EXPECT_FALSE(sum_of({inf, -inf}).accepts(inf));
  EXPECT_FALSE(sum_of({1, 2}).accepts(nan));
}

TEST(Bounds, WhatOverflowsInSomeOrderPasses) {
  const Allowed allowed = sum_of({3e38, 3e38, -3e38});
  EXPECT_TRUE(allowed.accepts(3e38));
  EXPECT_TRUE(allowed.accepts(inf));
  EXPECT_FALSE(allowed.accepts(-inf));
}

TEST(Bounds, AHalfIsEitherNeighbour) {
  const Allowed half = Allowed(2049).stored_as(FloatFormat::float16);
  EXPECT_EQ(half.low, 2048);
  EXPECT_EQ(half.high, 2050);
  EXPECT_TRUE(Allowed(1e5).stored_as(FloatFormat::float16).accepts(65504));
  EXPECT_TRUE(Allowed(1e5).stored_as(FloatFormat::float16).accepts(inf));
}

TEST(Bounds, ADeclaredErrorInASumGrowsOnlyWhereTheSlopeActs) {
  const HostTensor a = filled({1}, 1);
  const HostTensor b({1, 3}, {-1.0F, 0.0F, 1.0F});
  const std::any options = MatmulOptions{.activation = Activation::leaky_relu, .alpha = 100};
  const Evaluation step(builtin_entries().at("matmul"), options, {{&a, &b}, 0});
  const Expected& strict = step.expected();
  const Promises promises{.atol = 0.01};
  const ErrorModel model(promises, "");
  const ErrorBound allowance(model, step);
  const auto expect_range = [&](std::int64_t column, double low, double high) {
    const Allowed allowed = allowance.at({column}, strict.at({column})).value();
    EXPECT_NEAR(allowed.low, low, 1e-4);
    EXPECT_NEAR(allowed.high, high, 1e-4);
  };
  expect_range(0, -101, -99);
  expect_range(1, -1, 0.01);
  expect_range(2, 0.99, 1.01);
  EXPECT_EQ(strict.at({1}).radius(), 0);
}

}  // namespace
}  // namespace lockstep::test
