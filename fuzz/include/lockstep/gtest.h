#pragma once

// For GoogleTest. Link lockstep::harness and GTest::gmock.

#include <gmock/gmock.h>

#include <lockstep/testing.h>

namespace lockstep {

/// `EXPECT_TRUE(SurvivesFuzzing(gl_engine_factory(), op, reference));`
inline testing::AssertionResult SurvivesFuzzing(const EngineFactory& engines, const Op& op,
                                                const fuzz::KernelReference& reference,
                                                const fuzz::KernelFuzzOptions& options = {}) {
  const fuzz::KernelReport report = fuzz_kernel(engines, op, reference, options);
  if (!report.failure.empty()) return testing::AssertionFailure() << report.failure;
  return testing::AssertionSuccess() << report.passed << " cases passed";
}

/// The matcher that `IsCloseTo` gives. It takes a Tensor or a HostTensor.
class CloseMatcher {
 public:
  using is_gtest_matcher = void;

  CloseMatcher(HostTensor wanted, double rtol, double atol)
      : wanted_(std::move(wanted)), rtol_(rtol), atol_(atol) {}

  bool MatchAndExplain(const HostTensor& got, std::ostream* out) const {
    const std::string found = fuzz::differences(got, wanted_, rtol_, atol_);
    if (out != nullptr && !found.empty()) *out << "\n" << found;
    return found.empty();
  }
  bool MatchAndExplain(const Tensor& got, std::ostream* out) const {
    return got.has_value() && MatchAndExplain(got.read(), out);
  }
  void DescribeTo(std::ostream* out) const {
    *out << "is within rtol " << rtol_ << " and atol " << atol_ << " of\n" << wanted_;
  }
  void DescribeNegationTo(std::ostream* out) const {
    DescribeTo(&(*out << "is not a tensor that "));
  }

 private:
  HostTensor wanted_;
  double rtol_;
  double atol_;
};

/// `EXPECT_THAT(y, IsCloseTo(wanted));` The shape and the dtype must be the same. Integers and
/// bools must be equal.
inline CloseMatcher IsCloseTo(const HostTensor& wanted, double rtol = 1e-5, double atol = 1e-6) {
  return {wanted, rtol, atol};
}
/// The same, for a tensor on any engine.
inline CloseMatcher IsCloseTo(const Tensor& wanted, double rtol = 1e-5, double atol = 1e-6) {
  return {wanted.read(), rtol, atol};
}

}  // namespace lockstep
