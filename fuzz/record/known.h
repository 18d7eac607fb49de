#pragma once

// The faults that the user has accepted.

#include "fuzz/record/record.h"

namespace lockstep::fuzz {

/// A finding that is accepted. What it leaves out matches anything.
struct KnownFault {
  std::optional<std::string> name;
  std::optional<std::string> engine;
  std::optional<std::string> op;
  std::optional<Fault> kind;
  std::vector<std::string> paths;
  /// Part of the finding's pattern or message.
  std::string text;
  std::string note;
  /// The largest error that it excuses, as a share of the true values or of 1.
  std::optional<double> error;

  /// For an entry from a report. It excuses no more than this finding showed.
  std::optional<Finding> origin;
  /// The settings of that report's campaign.
  Dict settings;

  bool matches(const Finding& finding) const { return is_about(finding) && covers(finding); }
  /// Whether the finding is in the right place, and whether it is no worse than the fault.
  bool is_about(const Finding& finding) const;
  bool covers(const Finding& finding) const;
  /// Whether it excuses the finding only because that has its trigger, and whatever the error is.
  bool rests_on_trigger(const Finding& finding) const;
  /// As in a list, with only the members that are given.
  std::string as_json() const;

  LOCKSTEP_FIELDS(name, engine, op, kind, paths, text, note, error)
};

using KnownFaults = std::vector<KnownFault>;

/// Reads a list of them, or a report, whose failures and accepted findings become entries. Throws
/// FileError or InvalidArgument, with the path.
KnownFaults load_known_faults(const std::string& path);

bool is_known(const KnownFaults& known, const Finding& finding);

using Announce = std::function<void(const Finding&)>;
/// Adds a finding to the record, and announces it unless it is known. Gives what its case then is.
Verdict::Status add_finding(Record& record, const Finding& finding, const KnownFaults& known,
                            const Announce& announce);

/// Whether the run passed something that the entry is about.
bool was_put_to_the_test(const KnownFault& fault, const Record& record);
/// The entries that accepted nothing in a check, though a case or op that they name passed.
std::vector<std::string> now_passing(const KnownFaults& known, const Record& record);

}  // namespace lockstep::fuzz
