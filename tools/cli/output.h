#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/report/render.h"

namespace lockstep::cli {

enum ExitStatus : std::uint8_t { held = 0, found_fault = 1, bad_input = 2, engine_down = 3 };

/// The files of `--json`, `--junit` and `--html`, and `--strict`.
struct Outputs {
  /// Throws FileError for one that could not be written, and InvalidArgument for one that would
  /// replace a file that is `taken`. No run's results are lost that way. One may go into `folder`,
  /// which is then made.
  void check(std::vector<std::string> taken, const std::string& folder) const;
  void write_json(const Value& value) const;
  /// The JSON also gets the members of `more`. False, with a complaint, if some were not written.
  bool write_reports(const fuzz::Record& record, const Dict& more = {}) const;
  /// Prints the summary, writes the reports, and gives the exit status.
  ExitStatus conclude(fuzz::Record record, const Dict& more = {}) const;

  std::string json;
  std::string junit;
  std::string html;
  bool strict = false;
};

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
/// Prints each finding as it comes, and keeps a line of progress if there is a terminal.
void report_to_terminal(fuzz::RunOptions& options);
/// Replaces that line.
void show_progress(const std::string& text);
/// That line, for a network: which step an engine, or with "" the judge, has come to.
void show_step(const std::string& engine, int step);
void end_progress();

}  // namespace lockstep::cli
