#pragma once

// How much a campaign on one op must show before it is a pass.

#include "fuzz/judge/finding.h"
#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// Whether any element is a finite number. A result without one says nothing of arithmetic.
bool has_finite_value(const HostTensor& result);

/// Counts the cases in which a step of the op was proved, and had a finite value in its result.
class ProofCount {
 public:
  /// A user who limits the campaign to a few cases needs a share of those, and no more.
  ProofCount(std::string op, std::int64_t most_cases);

  /// `trace` is of a run in which every value was seen.
  void add(const Case& test_case, const Verdict& verdict, const Trace& trace);

  std::int64_t proved() const { return proved_; }
  bool is_enough() const { return proved_ >= needed_; }
  /// How much there is and how much is needed, or "" if there is enough.
  std::string shortfall() const;

 private:
  std::string op_;
  std::int64_t needed_;
  std::int64_t cases_ = 0;
  std::int64_t proved_ = 0;
};

}  // namespace lockstep::fuzz
