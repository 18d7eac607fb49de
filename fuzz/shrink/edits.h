#pragma once

// The edits that shrinking tries. They know nothing of any op's rules: whatever they make that is
// invalid, or no simpler, is filtered out before it runs.

#include "fuzz/case/analysis.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

struct Subject {
  Case program;
  const OpTable& ops;
  const References& references;
};

using Cases = std::vector<Case>;

Cases fewer_steps(const Subject& subject);
Cases fewer_options(const Subject& subject);
Cases fewer_axes(const Subject& subject);
Cases smaller_sizes(const Subject& subject);
Cases smaller_size_pairs(const Subject& subject);
Cases plainer_dtypes(const Subject& subject);
Cases simpler_values(const Subject& subject);

/// Inputs up to this size may have their values listed and edited one by one.
constexpr std::int64_t most_edited = 1 << 14;

}  // namespace lockstep::fuzz
