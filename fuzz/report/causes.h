#pragma once

// Which findings have one cause, and which causes the user has accepted.

#include "fuzz/report/report.h"

namespace lockstep::fuzz {

/// Whether `other` looks like one more symptom of `shrunk`: the same kind of fault in the same
/// engine and op, on a step that took every path that the shrunk one needs.
bool explains(const Finding& shrunk, const Finding& other);

/// Whether a shrunk case fails in the same way with `cause`'s op in the place of its own, or else
/// its op is built on the kernel that `cause` blames.
bool shares_cause(const Check& check, const Case& program, const Finding& finding,
                  const Finding& cause);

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

  bool matches(const std::string& case_name, const Finding& finding) const;

  static void fields(auto& self, auto field) {
    field("name", self.name);
    field("engine", self.engine);
    field("op", self.op);
    field("kind", self.kind);
    field("paths", self.paths);
    field("text", self.text);
    field("note", self.note);
  }
};

using KnownFaults = std::vector<KnownFault>;

/// Reads a list of them, or a report, all of whose failures it accepts. Throws FileError or
/// InvalidArgument, with the path.
KnownFaults load_known_faults(const std::string& path);

bool is_known(const KnownFaults& known, const std::string& case_name, const Finding& finding);

/// The entries that accepted nothing in a check, though a case or op that they name passed.
std::vector<std::string> now_passing(const KnownFaults& known, const Report& report);

}  // namespace lockstep::fuzz
