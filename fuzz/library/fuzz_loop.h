#pragma once

// The campaign on one op, for a user's kernel or function in this process.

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

/// It ends with the first fault.
OpCampaignResult fuzz_one_op(const Check& check, const GeneratorConfig& config,
                             const OpCampaign& campaign);

}  // namespace lockstep::fuzz
