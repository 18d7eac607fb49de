#include "tools/cli/output.h"

#include <unistd.h>

#include <filesystem>

#include "common/files.h"
#include "common/json/json.h"
#include "common/text.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

/// Replaces the line of progress.
void show_progress(const std::string& text) {
  if (is_terminal(STDERR_FILENO)) fmt::print(stderr, "\r\x1b[K{}", text);
}

fs::path normal(const std::string& path) { return fs::absolute(path).lexically_normal(); }

/// Several reports may go to one pipe or device.
bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  if (!fs::exists(a, ignored)) return !b.empty() && normal(a) == normal(b);
  return !is_written_through(a) && fs::equivalent(a, b, ignored);
}

}  // namespace

void check_outputs(const Arguments& arguments) {
  if (arguments.update_baseline) check_writable(arguments.baseline);
  std::vector<std::string> taken = arguments.paths;
  taken.insert(taken.end(), {arguments.baseline, arguments.known, arguments.out});
  for (const std::string& report : {arguments.json, arguments.junit, arguments.html}) {
    if (report.empty()) continue;
    if (!arguments.out.empty() && normal(report).parent_path() / "" == normal(arguments.out) / "")
      create_folder(arguments.out);
    check_writable(report);
    for (const std::string& other : taken) {
      require(!is_same_file(report, other),
              "{}: the command already uses this file, and a report would replace it",
              printable(report));
    }
    taken.push_back(report);
  }
}

fuzz::Paint paint() { return {is_terminal(STDOUT_FILENO) && variable("NO_COLOR").empty()}; }

void end_progress() { show_progress(""); }

void write_json(const Arguments& arguments, const Value& json) {
  if (!arguments.json.empty()) write_file(arguments.json, pretty_json(json));
}

bool write_reports(const Arguments& arguments, const fuzz::Report& report, const Dict& more) {
  std::vector<std::string> errors;
  const auto write = [&](const std::string& path, auto render) {
    try {
      if (!path.empty()) write_file(path, render());
    } catch (const FileError& error) {
      errors.emplace_back(error.what());
    }
  };
  write(arguments.json,
        [&] { return pretty_json(report_to_json(report).as_dict().overlaid(more)); });
  write(arguments.junit, [&] { return junit_xml(report); });
  write(arguments.html, [&] { return html_page(report); });
  complain(errors);
  return errors.empty();
}

void complain(std::span<const std::string> errors) {
  end_progress();
  for (const std::string& error : errors) fmt::print(stderr, "lockstep: {}\n", error);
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
  if (!write_reports(arguments, report, more) || !report.errors.empty()) return bad_input;
  if (!report.shortfall().empty()) complain(std::array{report.shortfall()});
  return report.held() ? held : found_fault;
}

}  // namespace lockstep::cli
