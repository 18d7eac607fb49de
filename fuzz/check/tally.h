#pragma once

#include "fuzz/check/finding.h"

namespace lockstep::fuzz {

using Counts = ByName<std::int64_t>;

/// The pair of numbers that was furthest apart, as a share of what its bound allows.
struct Extreme {
  double share = 0;
  std::string op;
  double got = 0;
  /// The true value, or the other engine's.
  double other = 0;

  void keep_larger(const Extreme& rival);

  static void fields(auto& self, auto field) {
    field("share_of_bound", self.share);
    field("op", self.op);
    field("got", self.got);
    field("other", self.other);
  }
};

struct EngineTally {
  std::int64_t checks = 0;
  /// Checks whose bounds were too wide to prove anything. Only a probe lets one cover its op.
  std::int64_t weak_checks = 0;
  /// The same two, for results that were checked through values that went unseen.
  std::int64_t regions = 0;
  std::int64_t weak_regions = 0;
  std::int64_t probes = 0;
  /// Checks against simulated rounding.
  std::int64_t simulations = 0;
  Bias bias;
  std::int64_t memory_checks = 0;
  std::int64_t peak_bytes = 0;
  std::int64_t compiled_programs = 0;
  Extreme worst_error;
  Counts ops;
  Counts paths;
  Counts edges;
  /// By op, over the checks that passed.
  ByName<Accuracy> accuracy;

  double weak_share() const {
    return static_cast<double>(weak_checks) /
           static_cast<double>(std::max<std::int64_t>(checks, 1));
  }

  LOCKSTEP_FIELDS(checks, weak_checks, regions, weak_regions, probes, memory_checks, peak_bytes,
                  compiled_programs, worst_error, ops, paths, edges, accuracy, simulations, bias)
};

/// What any number of cases add up to. The order of adding does not matter.
struct Tally {
  std::int64_t passed = 0;
  std::int64_t failed = 0;
  std::int64_t skipped = 0;
  std::int64_t known = 0;
  std::int64_t steps = 0;
  ByName<EngineTally> engines;
  Extreme largest_difference;
  /// At a model's outputs. Its share is of the output's largest value, and its op is the output.
  Extreme output_difference;
  /// How many cases were skipped for each reason.
  Counts skips;
  /// The unproven steps of each op, and its statistical ones.
  Counts unproven;
  Counts statistical;
  /// The worst of those steps', and the length of their longest region.
  double sensitivity = 0;
  std::int64_t longest_region = 0;

  std::int64_t cases() const { return passed + failed + skipped + known; }
  /// Counts a case, once nothing can change how it ended.
  void count(const Verdict& verdict);
  Tally& operator+=(const Tally& more);

  LOCKSTEP_FIELDS(passed, failed, skipped, known, steps, engines, largest_difference, skips,
                  unproven, output_difference, statistical, sensitivity, longest_region)
};

void add_counts(Counts& counts, const Counts& more);
std::int64_t total_of(const Counts& counts);

}  // namespace lockstep::fuzz
