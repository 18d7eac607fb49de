#pragma once

// The campaign on one op or one fused function, for a user's kernel in this process.

#include "fuzz/generate/generator.h"
#include "fuzz/shrink/shrink.h"

namespace lockstep::fuzz {

struct OpCampaign {
  std::int64_t seed = 0;
  /// While too few cases have proved anything, it runs past its seconds, though not without limit.
  double seconds = 10;
  std::int64_t cases = INT32_MAX;
  /// A case that failed once, to try before any other.
  std::optional<Dict> first;

  LOCKSTEP_FIELDS(seed, seconds, cases, first)
};

struct OpCampaignResult {
  /// The cases that passed, and those of them in which the op was proved on a finite value.
  std::int64_t passed = 0;
  std::int64_t proved = 0;
  /// The first fault.
  std::optional<Shrunk> failure;
  /// Without a fault: how much was proved and how much a pass needs, or "" if there is enough.
  std::string shortfall;
};

/// What a campaign tests.
struct CaseSource {
  std::function<Case(std::int64_t index)> draw;
  std::function<Shrunk(const Case&, const Finding&, Seconds time_limit)> shrink;
  /// Whether a case that passed has proved something.
  std::function<bool(const Verdict&)> proves;
  /// The cases that a pass needs to prove something.
  std::int64_t enough_cases;
};

// Each ends with the first fault.

OpCampaignResult fuzz_cases(const Check& check, const CaseSource& source,
                            const OpCampaign& campaign);
OpCampaignResult fuzz_one_op(const Check& check, const GeneratorConfig& config,
                             const OpCampaign& campaign);

}  // namespace lockstep::fuzz
