#include "tools/cli/output.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/base/files.h"
#include "common/formats/json.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

// A signal handler can reach nothing else.
std::atomic<bool> interrupted = false;
std::atomic<bool> terminated = false;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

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
    remove_dead_drafts(report);
    for (const std::string& other : taken) {
      require(!is_same_file(report, other),
              "{}: the command already uses this file, and a report would replace it",
              printable(report));
    }
    taken.push_back(report);
  }
}

void show(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

std::string output_error() {
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? ""
                                                              : "cannot write to standard output";
}

bool was_terminated() { return terminated; }

const std::atomic<bool>& catch_interrupts() {
  struct sigaction action {};
  // A reader that has gone is a failed write, and no reason to die without reports.
  action.sa_handler = [](int signal) {
    if (signal == SIGTERM) terminated = true;
    if (signal != SIGPIPE) interrupted = true;
  };
  // The handler stays, since timeout(1) and job runners send one signal twice.
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) sigaction(signal, &action, nullptr);
  return interrupted;
}

fuzz::Paint paint() { return {is_terminal(STDOUT_FILENO) && variable("NO_COLOR").empty()}; }

void show_progress(const std::string& text) {
  if (is_terminal(STDERR_FILENO)) fmt::print(stderr, "\r\x1b[K{}", text);
}

void end_progress() { show_progress(""); }

void show_step(const std::string& engine, int step) {
  show_progress(engine.empty() ? fmt::format("judging step {}", step)
                               : fmt::format("running step {} on {}", step, printable(engine)));
}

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
  for (const std::string& error : errors) std::fprintf(stderr, "lockstep: %s\n", error.c_str());
}

void report_to_terminal(fuzz::RunOptions& options) {
  options.on_finding = [](const fuzz::Finding& finding) {
    end_progress();
    show(describe(finding, paint()));
  };
  options.on_news = [](const std::string& line) {
    end_progress();
    show(printable(line) + "\n");
  };
  options.on_shrinking = [quiet = fuzz::Stopwatch()](const fuzz::Case& smallest) mutable {
    const bool is_live = is_terminal(STDERR_FILENO);
    if (quiet.seconds() < (is_live ? 0.2 : 5)) return;
    quiet = {};
    std::int64_t elements = 0;
    for (const Graph::Input& input : smallest.graph.inputs())
      elements += input.spec.shape.elements();
    const std::string line = fmt::format(
        "shrinking: down to {} {} on {} elements",
        smallest.has_nodes() ? smallest.model->nodes.size() : smallest.graph.steps().size(),
        smallest.has_nodes() ? "nodes" : "steps", elements);
    is_live ? show_progress(line) : complain(std::array{line});
  };
  options.on_progress = [shown = 0.0](const fuzz::Tally& tally, double seconds) mutable {
    if (seconds < shown + 0.2) return;
    shown = seconds;
    show_progress(fmt::format("{:.0f} s: {} cases, {} failed", shown, tally.cases(), tally.failed));
  };
}

ExitStatus Outputs::conclude(fuzz::Record record, const Dict& more) const {
  record.strict = strict;
  record.terminated |= record.interrupted && was_terminated();
  end_progress();
  show(summarise(record, paint()));
  if (const std::string error = output_error(); !error.empty()) record.errors.push_back(error);
  const bool is_written = write_reports(record, more);
  if (record.engine_down) return engine_down;
  if (!is_written || !record.errors.empty()) return bad_input;
  if (!record.shortfall().empty()) {
    complain(std::array{record.shortfall()});
  } else if (!record.warning().empty()) {
    complain(std::array{"warning: " + record.warning()});
  }
  return record.held() ? held : found_fault;
}

}  // namespace lockstep::cli
