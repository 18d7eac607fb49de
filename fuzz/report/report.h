#pragma once

#include "fuzz/baseline/changes.h"
#include "fuzz/campaign/worker.h"

namespace lockstep::fuzz {

/// A finding as a user gets it. In a campaign, it stands for all findings with its cause.
struct Failure {
  /// The case's name.
  std::string name;
  /// The case file that shows it.
  std::string file;
  Finding finding;
  /// The settings without which it goes away. Only shrinking can tell.
  std::optional<Dict> needs;
  std::string replay;
  /// How many findings had this cause, and in which other ops.
  std::int64_t count = 1;
  std::vector<std::string> other_ops;
  /// How far the run was when it first showed.
  double after_seconds = 0;
  std::int64_t after_cases = 0;
  /// The case's own note.
  std::string note;

  /// Counts `times` more findings of this cause, in `op`.
  void absorb(const std::string& op, std::int64_t times = 1);

  static void fields(auto& self, auto field) {
    field("name", self.name);
    Finding::fields(self.finding, field);
    field("file", self.file);
    field("needs", self.needs);
    field("replay", self.replay);
    field("count", self.count);
    field("other_ops", self.other_ops);
    field("after_seconds", self.after_seconds);
    field("after_cases", self.after_cases);
    field("note", self.note);
  }
};

/// How one case from a file ended.
struct Outcome {
  enum class Status : std::uint8_t { passed, failed, skipped, known };

  std::string name;
  std::string file;
  Status status = Status::passed;
  /// Why it was skipped.
  std::string reason;
  double seconds = 0;
  /// That of its record, if it passed and so has one.
  std::string digest;

  static void fields(auto& self, auto field) {
    field("name", self.name);
    field("file", self.file);
    field("status", self.status);
    field("reason", self.reason);
    field("seconds", self.seconds);
    field("digest", self.digest);
  }
};

constexpr std::array<std::string_view, 4> enum_names(Outcome::Status /*tag*/) {
  return {"passed", "failed", "skipped", "known"};
}

/// The cases whose index leaves `index` when divided by `count`.
struct Shard {
  std::int64_t index = 0;
  std::int64_t count = 1;

  static void fields(auto& self, auto field) {
    field("index", self.index);
    field("count", self.count);
  }
  bool operator==(const Shard&) const = default;
};

/// The outcome of `fuzz` or `check`.
struct Report {
  std::vector<EngineSummary> engines;
  /// Set for a campaign.
  std::optional<Plan> plan;
  std::vector<Shard> shards;
  double seconds = 0;
  bool interrupted = false;
  Tally tally;
  std::vector<Failure> failures;
  /// Findings that the user has accepted, and entries of that list which no longer have any.
  std::vector<Failure> accepted;
  std::vector<std::string> now_passing;
  /// These three are not for a campaign.
  std::vector<Outcome> outcomes;
  Baseline measured;
  Changes changes;
  /// Faults of input files.
  std::vector<std::string> errors;

  /// A run that skipped everything is no pass, and nor is a check that was cut short.
  bool held() const {
    return failures.empty() && errors.empty() && tally.passed + tally.known > 0 &&
           (plan || !interrupted);
  }
  /// Why it is no pass, where no failure or error says so. Otherwise empty.
  std::string shortfall() const {
    if (held() || !failures.empty() || !errors.empty()) return "";
    return std::string(interrupted ? "interrupted too early" : "no case ran to its end") +
           ", so this is not a pass";
  }

  static void fields(auto& self, auto field) {
    field("failures", self.failures, required);
    field("changes", self.changes);
    field("accepted", self.accepted);
    field("now_passing", self.now_passing);
    field("errors", self.errors);
    field("interrupted", self.interrupted);
    field("plan", self.plan);
    field("shards", self.shards);
    field("engines", self.engines, required);
    field("tally", self.tally, required);
    field("outcomes", self.outcomes);
    field("measured", self.measured);
  }
};

/// What a campaign reached of one kind of thing, on one engine.
struct Coverage {
  std::string_view kind;
  /// Every name that could be reached, with its hits.
  std::vector<std::pair<std::string, std::int64_t>> hits;

  std::vector<std::string> never_reached() const;
};

/// Of ops, paths and edges.
std::array<Coverage, 3> coverage_of(const Report& report, const EngineSummary& engine);
const EngineTally& tally_of(const Report& report, const EngineSummary& engine);

Value report_to_json(const Report& report);
/// Throws InvalidArgument.
Report report_from_json(const Value& json);
/// Throws FileError or InvalidArgument, with the path.
Report load_report(const std::string& path);

/// Joins the shards of one campaign. Throws InvalidArgument for reports of different campaigns, or
/// a shard that is there twice. A shard that is missing is an error in the result.
Report merge_reports(const std::vector<Report>& reports);

}  // namespace lockstep::fuzz
