#pragma once

#include <set>

#include "fuzz/record/record.h"

namespace lockstep::fuzz {

/// Joins the shards of one campaign, one at a time, so that their number costs little memory.
class ShardMerger {
 public:
  /// Throws InvalidArgument for a report of another campaign, or a shard that is there already.
  void add(const Record& record);
  /// A shard that is missing is an error in the result.
  Record result() const;

 private:
  std::optional<Record> all_;
  std::set<std::int64_t> indices_;
};

/// Whether two shrunk findings of different runs are of one fault.
bool have_one_cause(const Finding& a, const Finding& b);

}  // namespace lockstep::fuzz
