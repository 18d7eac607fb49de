#pragma once

// Results that are made of several runs: one device's qualification, and one run on many devices.

#include "fuzz/record/record.h"

namespace lockstep::fuzz {

/// A record under a name: that of a qualification's stage, or of a device.
struct NamedRecord {
  std::string name;
  Record record;
};

/// Figures that are ready to be shown. The first row is the heading.
struct Table {
  std::string title;
  std::vector<Names> rows;
  /// HTML that says how to read the figures.
  std::string explanation;
};

struct Qualification {
  std::vector<NamedRecord> stages;
  std::vector<Table> tables;
  double seconds = 0;
};

/// The worst of their outcomes.
Outcome outcome_of(std::span<const NamedRecord> runs);

/// Gives a gap to each device that did not do the work that the others did.
void mark_unequal_work(std::span<NamedRecord> devices);

/// One row of a comparison: a case or a fault, and what became of it on each device.
struct Difference {
  std::string what;
  /// For each device: `failed`, `passed`, `skipped`, `known`, `not run`, or in a campaign
  /// `not seen`.
  Names results;

  LOCKSTEP_FIELDS(what, results)
};

/// Each fault of a campaign, and each case from a file that did not pass on every device.
std::vector<Difference> differences_of(std::span<const NamedRecord> devices);

}  // namespace lockstep::fuzz
