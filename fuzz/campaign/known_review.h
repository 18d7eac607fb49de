#pragma once

#include <mutex>
#include <variant>

#include "fuzz/campaign/campaign.h"

namespace lockstep::fuzz {

/// What becomes of each known fault in one campaign. Any thread may use it.
class KnownReview {
 public:
  explicit KnownReview(const KnownFaults& known);

  /// Runs the cases that came with each entry. One whose fault is gone, worse or wider excuses
  /// nothing any more; this gives the cases that show it.
  std::vector<Shrunk> try_again(Worker& worker, const Record& record);

  /// The entry that excuses a finding.
  std::optional<std::size_t> entry_for(const Finding& finding) const;
  /// Whether the entry has a case to compare the finding's with. Hangs and crashes cost too much to
  /// shrink each time, errors have their own words, and a finding in a model is shrunk already.
  bool can_compare(std::size_t entry, const Finding& finding) const;
  /// For a finding that `entry_for` excuses: shrinks its case until it is like an entry's own case,
  /// and gives that entry. If the finding needs another trait or a far larger size, it is a new
  /// fault, and this gives its shrunk case.
  std::variant<std::size_t, Shrunk> compare(Worker& worker, std::size_t entry,
                                            const Case& test_case, const Finding& finding) const;
  /// Whether the finding is no worse than that entry's fault, wherever it is.
  bool covers(std::size_t entry, const Finding& finding) const;
  bool rests_on_trigger(std::size_t entry, const Finding& finding) const {
    return entries_[entry].fault.rests_on_trigger(finding);
  }
  /// Whether faults of its engine, op and kind are known, and it is worse than them all.
  bool is_worse(const Finding& finding) const;
  void accept(std::size_t entry, const Finding& finding);

  /// Lists what was accepted or may still be, so that the report can take the place of the entries;
  /// and those that were not needed.
  void settle(Record& record) const;

 private:
  enum class Fate : std::uint8_t { untried, same, gone, worse };
  struct Entry {
    KnownFault fault;
    Fate fate = Fate::untried;
    /// It stands for all that the entry has excused.
    std::optional<Finding> accepted;
    /// The largest size and the most elements among the inputs of its shrunk case, once tried.
    std::int64_t size = 0;
    std::int64_t elements = 0;

    bool may_excuse() const { return fate != Fate::gone && fate != Fate::worse; }
  };

  std::optional<Shrunk> try_again(Worker& worker, Entry& entry) const;

  std::vector<Entry> entries_;
  std::mutex accepting_;
};

/// Adds a note if an entry of a list matches one of the record's findings, but did not excuse it.
void note_exceeded_limit(const KnownFault& fault, Record& record);

/// Puts a shrunk case and its near misses into its finding, where they are small enough.
void attach_cases(Finding& finding, const Shrunk& shrunk);

}  // namespace lockstep::fuzz
