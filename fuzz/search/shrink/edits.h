#pragma once

// The edits that shrinking tries. They know nothing of any op's rules: whatever they make that is
// invalid, or no simpler, is filtered out before it runs.

#include <rapidcheck/Shrinkable.h>

#include <unordered_set>

#include "fuzz/case/case.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

/// A case taken apart.
struct Draft {
  Dict settings;
  std::vector<Input> inputs;
  std::vector<Step> steps;
  /// The graph that these were copied from.
  const Graph* graph;
  const OpEntries* entries;
};

/// It is applied only when its turn comes, to a copy of the draft that it was made for.
using Edit = std::function<void(Draft&)>;
using Edits = std::vector<Edit>;

/// For a large case, where each try is dear: the deepest cuts of every size, before any slight one.
Edits bold_cuts(const Draft& draft);
Edits fewer_steps(const Draft& draft);
Edits fewer_options(const Draft& draft);
Edits fewer_axes(const Draft& draft);
Edits smaller_sizes(const Draft& draft);
Edits smaller_size_pairs(const Draft& draft);
Edits plainer_dtypes(const Draft& draft);
Edits simpler_values(const Draft& draft);

/// The values that some step takes.
std::unordered_set<Id> used_values(const Draft& draft);

/// Inputs up to this size may have their values listed and edited one by one.
constexpr std::int64_t most_edited = 1 << 14;

/// A case with its shrinks: every sound case that is one edit away and strictly simpler.
rc::Shrinkable<Case> shrinkable_case(Case test_case, const OpEntries& entries);

}  // namespace lockstep::fuzz
