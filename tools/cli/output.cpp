#include "tools/cli/output.h"

#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "fuzz/json/json.h"

namespace lockstep::cli {
namespace {

/// Replaces the line of progress, which is never written to a file or a pipe.
void show_progress(const std::string& text) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\x1b[K{}", text);
}

}  // namespace

void write_json(const Arguments& arguments, const Value& json) {
  if (!arguments.json.empty()) write_file(arguments.json, fuzz::pretty_json(json));
}

void report_to_terminal(fuzz::RunOptions& options) {
  options.on_failure = [](const fuzz::Failure& failure) {
    show_progress("");
    fmt::print("{}", describe(failure));
    std::fflush(stdout);
  };
  options.on_progress = [shown = 0.0](const fuzz::Report& report) mutable {
    if (report.seconds < shown + 0.2) return;
    shown = report.seconds;
    show_progress(fmt::format("{:.0f} s: {} cases, {} failed", shown, report.tally.cases(),
                              report.tally.failed));
  };
}

ExitStatus conclude(const Arguments& arguments, const fuzz::Report& report) {
  show_progress("");
  for (const auto& [name, reason] : report.skips) {
    fmt::print("SKIP {}\n  {}\n", printable(name), printable(reason));
  }
  fmt::print("{}", summarise(report));
  write_json(arguments, report_to_json(report));
  if (!report.errors.empty()) return bad_input;
  if (!report.failures.empty()) return found_fault;
  if (report.interrupted && !report.plan) {
    fmt::print(stderr,
               "lockstep: interrupted before every case was checked, so this is not a pass\n");
    return found_fault;
  }
  if (report.tally.passed + report.tally.known > 0) return held;
  fmt::print(stderr, "lockstep: no case ran to its end, so this is not a pass\n");
  return found_fault;
}

}  // namespace lockstep::cli
