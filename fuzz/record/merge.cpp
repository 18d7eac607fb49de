#include "fuzz/record/merge.h"

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

void add_engines(std::vector<EngineSummary>& engines, const std::vector<EngineSummary>& more) {
  require(std::ranges::equal(engines, more, {}, &EngineSummary::name, &EngineSummary::name),
          "the reports are of different engines");
  for (std::size_t i = 0; i < engines.size(); ++i) {
    if (engines[i].device.find(more[i].device) == std::string::npos)
      engines[i].device += "; " + more[i].device;
  }
}

/// Whether `finding` is in one of the ops that `cause` was seen in, and would have counted for it.
bool is_symptom(Finding finding, const Finding& cause) {
  if (std::ranges::count(cause.other_ops, finding.op) > 0) finding.op = cause.op;
  return cause.explains(finding);
}

void add_cause(std::vector<Finding>& causes, const Finding& finding) {
  const auto shares_cause = [&](const Finding& earlier) {
    return have_one_cause(earlier, finding);
  };
  const auto first = std::ranges::find_if(causes, shares_cause);
  if (first == causes.end()) return causes.push_back(finding);
  const auto absorb = [&](const Finding& other) {
    first->absorb(other);
    std::erase_if(first->paths, [&](const std::string& path) { return !other.took_all({path}); });
  };
  absorb(finding);
  // A shard that met one fault in two ops joins what other shards met in only one of them.
  const auto joined = std::stable_partition(first + 1, causes.end(), std::not_fn(shares_cause));
  std::for_each(joined, causes.end(), absorb);
  causes.erase(joined, causes.end());
}

/// Each shard has a copy of the same entry, which must not grow by being merged with itself.
void add_accepted(std::vector<Finding>& accepted, const Finding& finding) {
  const auto same = std::ranges::find_if(accepted, [&](const Finding& earlier) {
    return earlier.name == finding.name && earlier.same_fault(finding) &&
           earlier.message == finding.message;
  });
  if (same == accepted.end()) return accepted.push_back(finding);
  same->count += finding.count;
}

}  // namespace

bool have_one_cause(const Finding& a, const Finding& b) {
  return is_symptom(a, b) || is_symptom(b, a);
}

void ShardMerger::add(const Record& record) {
  require(record.plan && !record.shards.empty(), "this report is not that of a campaign");
  if (!all_) {
    all_ = {.engines = record.engines,
            .plan = record.plan,
            .has_named_ops = record.has_named_ops,
            .now_passing = record.now_passing,
            .version = record.version};
  }
  Record& all = *all_;
  require(record.plan == all.plan, "the reports differ in their seed, ops or settings");
  require(record.version == all.version,
          "the reports are from different versions of lockstep, which draw different cases");
  for (const Shard& shard : record.shards) {
    require(all.shards.empty() || shard.count == all.shards[0].count,
            "the reports split the campaign differently");
    require(shard.index >= 0 && shard.index < shard.count, "there is no shard {}/{}", shard.index,
            shard.count);
    require(indices_.insert(shard.index).second, "shard {}/{} is there twice", shard.index,
            shard.count);
    all.shards.push_back(shard);
  }
  add_engines(all.engines, record.engines);
  all.seconds = std::max(all.seconds, record.seconds);
  all.interrupted |= record.interrupted;
  all.terminated |= record.terminated;
  all.tally += record.tally;
  all.errors.insert(all.errors.end(), record.errors.begin(), record.errors.end());
  for (const Finding& finding : record.accepted) add_accepted(all.accepted, finding);
  std::erase_if(all.now_passing, [&](const std::string& entry) {
    return std::ranges::count(record.now_passing, entry) == 0;
  });
  for (const Finding& finding : record.findings) add_cause(all.findings, finding);
}

Record ShardMerger::result() const {
  if (!all_) throw InvalidArgument("there is no report to merge");
  Record all = *all_;
  if (const std::int64_t count = all.shards[0].count; std::ssize(indices_) < count) {
    std::int64_t missing = 0;
    while (indices_.contains(missing)) ++missing;
    all.errors.push_back(
        fmt::format("only {} of the {} shards are there; the first that is missing is {}",
                    indices_.size(), count, missing));
  }
  return all;
}

}  // namespace lockstep::fuzz
