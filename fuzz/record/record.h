#pragma once

#include "fuzz/check/tally.h"
#include "fuzz/record/measured.h"

namespace lockstep::fuzz {

/// Such as `1.2.3`.
std::string lockstep_version();

/// What a record keeps of an engine: who it is, and what a campaign could reach in it.
struct EngineSummary {
  std::string name;
  std::string device;
  bool hardware = false;
  std::vector<std::string> paths;
  std::vector<std::string> edges;
  /// What stays of `device` when its driver is updated.
  std::string model;
  /// The file name extension for its snippets.
  std::string language;
  /// Whether it holds 2x2 elements in a texel.
  bool packed = false;
  /// The ops that it does not have.
  std::vector<std::string> lacks;
  /// Whether it takes whole ONNX models, in the place of steps.
  bool takes_models = false;

  LOCKSTEP_FIELDS(name, device, hardware, paths, edges, model, language, packed, lacks,
                  takes_models)
};

/// All that a campaign's cases depend on, besides their indices.
struct Plan {
  std::int64_t seed = 0;
  std::vector<std::string> ops;
  Dict settings;

  bool is_of_models() const { return !ops.empty() && is_onnx_op(ops[0]); }

  LOCKSTEP_FIELDS(seed, ops, settings)
  bool operator==(const Plan&) const = default;
};

/// The cases whose index leaves `index` when divided by `count`.
struct Shard {
  std::int64_t index = 0;
  std::int64_t count = 1;

  LOCKSTEP_FIELDS(index, count)
  bool operator==(const Shard&) const = default;
};

/// What becomes of a run that finds no fault, but has a gap.
enum class Proof : std::uint8_t {
  /// It passes, with a warning.
  waived,
  /// It is inconclusive.
  wanted,
  /// It fails if a step is not proved or a model loses values, and is else inconclusive.
  demanded
};

enum class Outcome : std::uint8_t { passed, failed, inconclusive };

constexpr std::array<std::string_view, 3> enum_names(Outcome /*tag*/) {
  return {"passed", "failed", "inconclusive"};
}

/// `not a pass: ...`, as one line, for the gaps that `proof` does not waive. Empty if there is
/// none.
std::string no_pass_text(const std::vector<Gap>& gaps, Proof proof);

/// What a run of `fuzz` or `check` found and measured.
struct Record {
  std::vector<EngineSummary> engines;
  /// Set for a campaign.
  std::optional<Plan> plan;
  std::vector<Shard> shards;
  double seconds = 0;
  bool interrupted = false;
  /// Whether that was not by Ctrl-C, but by a job runner's SIGTERM.
  bool terminated = false;
  /// Whether an error is that of an engine which could not start again.
  bool engine_down = false;
  /// Whether the user chose the campaign's ops one by one, so that each must be reached.
  bool has_named_ops = false;
  /// Whether `merge` made it.
  bool merged = false;
  Proof proof = Proof::wanted;
  Tally tally;
  std::vector<Finding> findings;
  /// Findings that the user has accepted, and entries of that list which no longer have any.
  std::vector<Finding> accepted;
  std::vector<std::string> now_passing;
  /// These three are not for a campaign.
  std::vector<Verdict> verdicts;
  Baseline measured;
  Changes changes;
  /// What could not be checked, where the rest of the record does not tell, as with a baseline.
  std::vector<Gap> other_gaps;
  /// Faults of input files, and whatever else kept the run from doing its work.
  std::vector<std::string> errors;
  /// Of the lockstep that ran it. It is empty for one before 0.3.0.
  std::string version = lockstep_version();

  Outcome outcome() const;
  bool held() const { return outcome() == Outcome::passed; }
  /// All that could not be checked, the gravest first.
  std::vector<Gap> gaps() const;
  /// Why it is no pass, where no finding or error says so. Otherwise empty.
  std::string shortfall() const;
  /// What else a reader should know, with the gaps that are waived.
  std::vector<std::string> warnings() const;

  static void fields(auto& self, auto field) {
    field("failures", self.findings, required);
    field("changes", self.changes);
    field("accepted", self.accepted);
    field("now_passing", self.now_passing);
    field("errors", self.errors);
    field("interrupted", self.interrupted);
    field("terminated", self.terminated);
    field("merged", self.merged);
    field("has_named_ops", self.has_named_ops);
    field("plan", self.plan);
    field("shards", self.shards);
    field("engines", self.engines, required);
    field("tally", self.tally, required);
    field("outcomes", self.verdicts);
    field("measured", self.measured);
    field("other_gaps", self.other_gaps);
    field("version", self.version);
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
std::array<Coverage, 3> coverage_of(const Record& record, const EngineSummary& engine);
const EngineTally& tally_of(const Record& record, const EngineSummary& engine);

Value record_to_json(const Record& record);
/// Throws InvalidArgument.
Record record_from_json(const Value& json);
/// Throws FileError or InvalidArgument, with the path.
Record load_record(const std::string& path);

}  // namespace lockstep::fuzz
