#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/record/devices.h"
#include "fuzz/report/render.h"
#include "tools/cli/output_files.h"

namespace lockstep::cli {

enum ExitStatus : std::uint8_t {
  held = 0,
  found_fault = 1,
  bad_input = 2,
  engine_down = 3,
  inconclusive = 4
};

/// The files of `--json`, `--junit` and `--html`, what counts as a pass, and how much is printed.
struct Outputs {
  /// Refuses a report that could not be written, or would replace what it should not. One may go
  /// into `folder`, which is then made.
  void claim(const Paths& in_use, const std::string& folder) const;
  /// The reports, and then `read`.
  Paths with_reports(Paths read) const;

  /// For a command whose result is no record.
  void write_json(const Dict& result) const;
  /// The JSON also gets the members of `more`. False, with a complaint, if some were not written.
  bool write_reports(fuzz::Record record, const Dict& more = {}) const;
  /// Prints the summary, writes the reports, and gives the exit status.
  ExitStatus conclude(fuzz::Record record, const Dict& more = {}) const;
  /// For a command that has found no fault, and keeps no record: tells of its gaps.
  ExitStatus conclude_with(const std::vector<fuzz::Gap>& gaps) const;

  std::string command;
  std::string json;
  std::string junit;
  std::string html;
  fuzz::Proof proof = fuzz::Proof::wanted;
  bool verbose = false;
};

/// For a command whose result is several runs: the exit status, and a list for its JSON.
ExitStatus exit_status_of(std::span<const fuzz::NamedRecord> runs);
List encode_runs(std::span<const fuzz::NamedRecord> runs);

/// To standard output, at once. It never throws, so that a full disk there loses no report.
void show(std::string_view text);
/// What went wrong with standard output, or "".
std::string output_error();
/// Whether the run was told to end by SIGTERM, and not by Ctrl-C.
bool was_terminated();
/// From here on, either signal sets the flag that this gives.
const std::atomic<bool>& catch_interrupts();

/// Colours are for a terminal, and only without NO_COLOR.
fuzz::Paint paint();
/// Prints them to standard error.
void complain(std::span<const std::string> errors);
/// The same, with `warning:` before each.
void warn(std::span<const std::string> warnings);
void show_finding(const fuzz::Finding& finding, const fuzz::CaseContext& context = {});
/// Prints each finding as it comes, and keeps a line of progress if there is a terminal.
void report_to_terminal(fuzz::RunOptions& options);
/// Replaces that line.
void show_progress(const std::string& text);
/// That line, for a network: which step an engine, or with "" the checker, has come to.
void show_step(const std::string& engine, int step);
void end_progress();

}  // namespace lockstep::cli
