#pragma once

#include <lockstep/engine.h>

#include "fuzz/judge/tally.h"
#include "fuzz/judge/verdict.h"

namespace lockstep::fuzz {

/// A finding as a user gets it.
struct Failure {
  /// The case's name.
  std::string name;
  /// The case file that shows it.
  std::string file;
  Finding finding;
  /// How many cases showed it.
  std::int64_t count = 1;

  static void fields(auto& self, auto field) {
    field("name", self.name);
    Finding::fields(self.finding, field);
    field("file", self.file);
    field("count", self.count);
  }
};

struct Skip {
  std::string name;
  std::string reason;

  static void fields(auto& self, auto field) {
    field("name", self.name);
    field("reason", self.reason);
  }
};

/// The outcome of `fuzz` or `check`.
struct Report {
  std::vector<EngineInfo> engines;
  /// Set for a campaign.
  std::optional<std::int64_t> seed;
  double seconds = 0;
  Tally tally;
  std::vector<Failure> failures;
  std::vector<Skip> skips;
  /// Faults of input files.
  std::vector<std::string> errors;
};

Value report_to_json(const Report& report);

/// For a terminal, ending in a newline.
std::string describe(const Failure& failure);
std::string summarise(const Report& report);

}  // namespace lockstep::fuzz
