#pragma once

#include "fuzz/campaign/finding_folder.h"
#include "fuzz/campaign/known_review.h"

namespace lockstep::fuzz {

/// When a finding first showed.
struct Sighting {
  /// That of its case, or -1 for a case that came with a known fault.
  std::int64_t index;
  double seconds;
  std::int64_t cases;
  /// The indices that its worker had last run, oldest first.
  std::vector<std::int64_t> earlier;
};

/// Sorts a campaign's findings by cause, and shrinks and saves a case for each. Any thread may use
/// it.
class Causes {
 public:
  /// Each argument must outlive this, and `record` has its engines and its plan.
  Causes(const CampaignOptions& campaign, const RunOptions& options, const Record& record,
         const Stopwatch& stopwatch);

  /// First of all: sees whether each known fault is still what it was.
  void review_known(Worker& worker);
  /// Counts the finding with its cause, which may be a new one. False if the user has accepted it.
  bool account_for(Worker& worker, const Finding& finding, const Sighting& sighting);
  bool are_enough() const { return count_ >= campaign_.findings.value_or(INT64_MAX); }
  /// Last of all.
  void settle(Record& record);

 private:
  /// A place among the causes, or among the known faults.
  struct CauseRef {
    std::size_t index;
    bool is_known = false;
  };

  std::optional<CauseRef> place_of_symptom(const Finding& finding) const;
  CauseRef investigate_symptom(Worker& worker, const Case& test_case, const Finding& finding,
                               const Sighting& sighting);
  Seconds time_for_shrinking() const;
  History history_of(Worker& worker, const Sighting& sighting) const;
  CauseRef place_of(Worker& worker, const Shrunk& shrunk, const Finding& unshrunk,
                    const Sighting& sighting);
  CauseRef add_unshrunk(Worker& worker, Shrunk whole, const Sighting& sighting, bool may_run_again);
  /// The last of `cases` shows it.
  CauseRef add_cause(Finding finding, const std::vector<Case>& cases, const Sighting& sighting);
  std::string stem_for(const Finding& finding, const Sighting& sighting) const;
  /// What `save` gives; or "", with an error for the record, if that fails.
  std::string saved_by(const std::function<std::string()>& save);
  bool count(const CauseRef& place, const Finding& finding);

  const CampaignOptions& campaign_;
  const RunOptions& options_;
  const Record& record_;
  const Stopwatch& stopwatch_;
  FindingFolder folder_;
  KnownReview known_;
  std::atomic<std::int64_t> count_ = 0;

  /// One at a time: the next finding most likely has the cause that is being shrunk.
  std::mutex investigation_;
  std::vector<Finding> causes_;
  std::vector<std::pair<Finding, CauseRef>> symptoms_;
  std::vector<std::string> errors_;
};

}  // namespace lockstep::fuzz
