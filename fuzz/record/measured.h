#pragma once

// What engines did with cases that passed, to hold a later run against.

#include "fuzz/case/case.h"
#include "fuzz/check/measures.h"

namespace lockstep::fuzz {

struct CaseRecord {
  std::string name;
  /// Of its settings, inputs and steps. It tells apart cases of one name, and a case that has been
  /// edited from one that has drifted.
  std::string digest;
  std::vector<StepMeasure> steps;

  auto key() const { return std::tie(name, digest); }

  static void fields(auto& self, auto field) {
    field("name", self.name, required);
    field("digest", self.digest, required);
    field("steps", self.steps, required);
  }
};

struct EngineRecord {
  std::string name;
  /// The device's identity, and the same with its driver's version.
  std::string model;
  std::string device;
  Dict settings;
  /// Known faults of drivers that this one has.
  std::vector<std::string> traps;
  std::vector<CaseRecord> cases;

  static void fields(auto& self, auto field) {
    field("name", self.name, required);
    field("model", self.model, required);
    field("device", self.device, required);
    field("settings", self.settings);
    field("traps", self.traps);
    field("cases", self.cases, required);
  }
};

struct Baseline {
  std::vector<EngineRecord> engines;

  /// Null if there is none of that name.
  const EngineRecord* find(std::string_view engine) const;
  /// Puts everything in order, whatever the order of the run was, and keeps each case once.
  void sort();

  static void fields(auto& self, auto field) { field("engines", self.engines, required); }
};

/// The checker's measures, rounded, and with their `uses` if the graph has steps.
std::vector<StepMeasure> steps_to_record(std::vector<StepMeasure> steps);
/// To four digits, which keeps noise out of diffs.
ErrorSize rounded(const ErrorSize& error);

/// One way in which a run differs from a baseline.
struct Change {
  enum class Kind : std::uint8_t { drift, improved, added, edited, missing, uncompared, note };

  Kind kind = Kind::note;
  std::string engine;
  /// The case's. It is empty for a change of the whole engine.
  std::string name;
  std::int64_t step = 0;
  std::string op;
  std::string message;
  /// It tells apart cases of one name.
  std::string digest;
  /// For drift: the absolute error, or the bytes, that it has come to.
  double amount = 0;

  LOCKSTEP_FIELDS(kind, engine, name, step, op, message, digest, amount)
};

constexpr std::array<std::string_view, 7> enum_names(Change::Kind /*tag*/) {
  return {"drift", "improved", "new", "edited", "missing", "uncompared", "note"};
}

using Changes = std::vector<Change>;

/// Something that was asked for and could not be checked.
struct Gap {
  /// What it is, and then what to do about it.
  std::string text;
  /// Whether it leaves the run with no evidence at all. `--allow-unproven` accepts only the others.
  bool is_total = false;

  LOCKSTEP_FIELDS(text, is_total)
};

}  // namespace lockstep::fuzz
