#pragma once

// Each subcommand, with its options. options.cpp says what they mean.

#include "engine_gl/probe/probe.h"
#include "fuzz/baseline/baseline.h"
#include "fuzz/check/losses.h"
#include "tools/cli/engines.h"
#include "tools/cli/models.h"
#include "tools/cli/output.h"

namespace lockstep::cli {

struct Command {
  virtual ~Command() = default;

  /// Throws InvalidArgument or FileError for bad input, and DeviceError or Unsupported if an engine
  /// cannot start.
  virtual ExitStatus run() const = 0;

  EngineOptions engines;
  Outputs outputs;
  /// For the commands that take a model.
  ModelOptions model;
};

/// One that has cases checked by workers, which are copies of this program.
struct CheckingCommand : Command {
  /// Throws InvalidArgument for a value out of range.
  fuzz::Rules rules() const;
  /// From here on, Ctrl-C ends the run in good order.
  fuzz::RunOptions run_options(const EngineOptions& chosen) const;

  double timeout = 120;
  std::vector<std::string> rtol;
  std::vector<std::string> atol;
};

/// One that checks many.
struct WorkerPoolCommand : CheckingCommand {
  fuzz::RunOptions pool_options() const;
  /// Those of `ops` that match the filter. Throws InvalidArgument if none does.
  std::vector<std::string> ops_among(std::vector<std::string> ops) const;

  std::optional<int> jobs;
  std::string known;
  std::string filter;
};

/// One that can hold them against a baseline.
struct BaselineCommand : WorkerPoolCommand {
  /// `prepare` gets the record before the baseline does. `is_selected` is as the keeper takes it.
  fuzz::Record check(const std::function<fuzz::LoadedCases()>& load,
                     const std::function<bool(const std::string& name)>& is_selected,
                     const std::function<void(fuzz::Record&)>& prepare = {}) const;

  fuzz::BaselineOptions baseline;
};

struct FuzzCommand final : WorkerPoolCommand {
  ExitStatus run() const override;

  std::optional<std::int64_t> seed;
  std::string shard;
  fuzz::CampaignOptions campaign;
};

struct CheckCommand final : BaselineCommand {
  ExitStatus run() const override;

  std::vector<std::string> paths;
};

struct AccuracyCommand final : BaselineCommand {
  ExitStatus run() const override;
};

struct QualifyCommand final : Command {
  ExitStatus run() const override;

  std::string out = "qualification";
  double seconds = 600;
  double timeout = 120;
  std::optional<int> jobs;
  std::optional<std::int64_t> seed;
};

struct DiffCommand final : Command {
  ExitStatus run() const override;
  ExitStatus diff_models() const;

  std::vector<std::string> files;
  /// For reports.
  fuzz::Margins margins;
  // For models.
  std::optional<double> tolerance;
  std::string out;
};

struct ShrinkCommand final : CheckingCommand {
  ExitStatus run() const override;

  std::string file;
  std::string out;
  double seconds = 60;
};

struct MergeCommand final : Command {
  ExitStatus run() const override;

  std::vector<std::string> reports;
};

struct CompareCommand final : Command {
  ExitStatus run() const override;

  std::vector<std::string> reports;
};

struct RunCommand final : Command {
  ExitStatus run() const override;

  std::string file;
  std::string out;
  double timeout = 120;
};

struct PrecisionCommand final : Command {
  ExitStatus run() const override;

  std::string file;
  std::string out;
  double tolerance = fuzz::usual_tolerance;
  std::string format = "float16";
  bool narrow_sums = false;
  bool unverified = false;
  /// Each is `NAME=LOW,HIGH`.
  std::vector<std::string> ranges;
  bool only_given = false;
};

struct BenchCommand final : Command {
  ExitStatus run() const override;

  std::vector<std::string> workloads;
  double seconds = 1;
  std::int64_t scale = 1;
};

struct TuneCommand final : Command {
  ExitStatus run() const override;

  std::vector<std::string> workloads;
  std::string out;
  double seconds = 120;
};

struct InfoCommand final : Command {
  ExitStatus run() const override;
  ExitStatus describe_model() const;

  std::string file;
};

struct OpsCommand final : Command {
  ExitStatus run() const override;

  bool markdown = false;
};

struct WorkerCommand final : CheckingCommand {
  ExitStatus run() const override;
};

struct ProbeCommand final : Command {
  ExitStatus run() const override;

  std::size_t first_trap = 0;
};

struct DriverFacts {
  std::vector<gl::BuiltinError> builtins;
  std::vector<gl::TrapResult> traps;
};

/// Probes the GL driver in other processes, since a trap may be a crash or a hang. Throws
/// DeviceError.
DriverFacts probe_driver(const std::string& device, double timeout);

/// What `accuracy` checks: a sweep of each function, and the suite's typical cases of other ops.
fuzz::LoadedCases cases_to_measure(const std::vector<std::string>& ops);

}  // namespace lockstep::cli
