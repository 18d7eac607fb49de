#include "tools/cli/output.h"

#include <unistd.h>

#include <filesystem>

#include "common/base/files.h"
#include "common/formats/json.h"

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

void Outputs::check(std::vector<std::string> taken, const std::string& folder) const {
  for (const std::string& report : {json, junit, html}) {
    if (report.empty()) continue;
    if (!folder.empty() && normal(report).parent_path() / "" == normal(folder) / "")
      create_folder(folder);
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

void Outputs::write_json(const Value& value) const {
  if (!json.empty()) write_file(json, pretty_json(value));
}

bool Outputs::write_reports(const fuzz::Record& record, const Dict& more) const {
  std::vector<std::string> errors;
  const auto write = [&](const std::string& path, auto render) {
    try {
      if (!path.empty()) write_file(path, render());
    } catch (const FileError& error) {
      errors.emplace_back(error.what());
    }
  };
  write(json, [&] { return pretty_json(record_to_json(record).as_dict().overlaid(more)); });
  write(junit, [&] { return junit_xml(record); });
  write(html, [&] { return html_page(record); });
  complain(errors);
  return errors.empty();
}

void complain(std::span<const std::string> errors) {
  end_progress();
  for (const std::string& error : errors) fmt::print(stderr, "lockstep: {}\n", error);
}

void report_to_terminal(fuzz::RunOptions& options) {
  options.on_finding = [](const fuzz::Finding& finding) {
    end_progress();
    fmt::print("{}", describe(finding, paint()));
    std::fflush(stdout);
  };
  options.on_progress = [shown = 0.0](const fuzz::Tally& tally, double seconds) mutable {
    if (seconds < shown + 0.2) return;
    shown = seconds;
    show_progress(fmt::format("{:.0f} s: {} cases, {} failed", shown, tally.cases(), tally.failed));
  };
}

ExitStatus Outputs::conclude(fuzz::Record record, const Dict& more) const {
  record.strict = strict;
  end_progress();
  fmt::print("{}", summarise(record, paint()));
  if (!write_reports(record, more) || !record.errors.empty()) return bad_input;
  if (!record.shortfall().empty()) complain(std::array{record.shortfall()});
  return record.held() ? held : found_fault;
}

}  // namespace lockstep::cli
