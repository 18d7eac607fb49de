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

  bool matches(const Finding& finding) const;

  LOCKSTEP_FIELDS(name, engine, op, kind, paths, text, note)
};

using KnownFaults = std::vector<KnownFault>;

/// Reads a list of them, or a report, all of whose failures it accepts. Throws FileError or
/// InvalidArgument, with the path.
KnownFaults load_known_faults(const std::string& path);

bool is_known(const KnownFaults& known, const Finding& finding);

using Announce = std::function<void(const Finding&)>;
/// Adds a finding to the record, and announces it unless it is known. Gives what its case then is.
Verdict::Status add_finding(Record& record, const Finding& finding, const KnownFaults& known,
                            const Announce& announce);

/// The entries that accepted nothing in a check, though a case or op that they name passed.
std::vector<std::string> now_passing(const KnownFaults& known, const Record& record);

}  // namespace lockstep::fuzz
