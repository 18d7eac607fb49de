#include "tools/cli/output.h"

#include <unistd.h>

#include "common/files.h"
#include "common/json/json.h"
#include "common/text.h"

namespace lockstep::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

/// Replaces the line of progress.
void show_progress(const std::string& text) {
  if (is_terminal(STDERR_FILENO)) fmt::print(stderr, "\r\x1b[K{}", text);
}

}  // namespace

fuzz::Paint paint() { return {is_terminal(STDOUT_FILENO) && variable("NO_COLOR").empty()}; }

void end_progress() { show_progress(""); }

void write_json(const Arguments& arguments, const Value& json) {
  if (!arguments.json.empty()) write_file(arguments.json, pretty_json(json));
}

void write_reports(const Arguments& arguments, const fuzz::Report& report, const Dict& more) {
  if (!arguments.json.empty())
    write_json(arguments, report_to_json(report).as_dict().overlaid(more));
  if (!arguments.junit.empty()) write_file(arguments.junit, junit_xml(report));
  if (!arguments.html.empty()) write_file(arguments.html, html_page(report));
}

void report_to_terminal(fuzz::RunOptions& options) {
  options.on_failure = [](const fuzz::Failure& failure) {
    end_progress();
    fmt::print("{}", describe(failure, paint()));
    std::fflush(stdout);
  };
  options.on_progress = [shown = 0.0](const fuzz::Report& report) mutable {
    if (report.seconds < shown + 0.2) return;
    shown = report.seconds;
    show_progress(fmt::format("{:.0f} s: {} cases, {} failed", shown, report.tally.cases(),
                              report.tally.failed));
  };
}

ExitStatus conclude(const Arguments& arguments, const fuzz::Report& report, const Dict& more) {
  end_progress();
  fmt::print("{}", summarise(report, paint()));
  write_reports(arguments, report, more);
  if (report.held()) return held;
  if (!report.errors.empty()) return bad_input;
  if (report.failures.empty()) {
    fmt::print(stderr, "lockstep: {}, so this is not a pass\n",
               report.interrupted ? "interrupted too early" : "no case ran to its end");
  }
  return found_fault;
}

}  // namespace lockstep::cli
