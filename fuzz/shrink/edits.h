#pragma once

// The edits that shrinking tries. They know nothing of any op's rules: whatever they make that is
// invalid, or no simpler, is filtered out before it runs.

#include <unordered_set>

#include "fuzz/shrink/shrink.h"

namespace lockstep::fuzz {

/// A case taken apart.
struct CaseParts {
  Dict settings;
  std::vector<Input> inputs;
  std::vector<Step> steps;
  /// The graph that these were copied from.
  const Graph* graph;
  const OpEntries* entries;
};

/// It is applied only when its turn comes, to a copy of the parts that it was made for.
using Edit = std::function<void(CaseParts&)>;
using Edits = std::vector<Edit>;

/// For a large case, where each try is dear: the deepest cuts of every size, before any slight one.
Edits bold_cuts(const CaseParts& parts);
Edits fewer_steps(const CaseParts& parts);
Edits fewer_options(const CaseParts& parts);
Edits fewer_axes(const CaseParts& parts);
Edits smaller_sizes(const CaseParts& parts);
Edits smaller_size_pairs(const CaseParts& parts);
Edits plainer_dtypes(const CaseParts& parts);
Edits simpler_values(const CaseParts& parts);

/// The values that some step takes.
std::unordered_set<Id> used_values(const CaseParts& parts);

/// Inputs up to this size may have their values listed and edited one by one.
constexpr std::int64_t most_edited = 1 << 14;

}  // namespace lockstep::fuzz
