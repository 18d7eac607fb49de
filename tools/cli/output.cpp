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

ExitStatus exit_status_of(fuzz::Outcome outcome) {
  return std::array{held, found_fault, inconclusive}.at(static_cast<int>(outcome));
}

/// The summary has said it. A script may keep only the errors, but a person need not read it twice.
void repeat_as_error(const std::string& shortfall) {
  if (!shortfall.empty() && !is_terminal(STDOUT_FILENO)) complain(std::array{shortfall});
}

}  // namespace

void Outputs::claim(const Paths& in_use, const std::string& folder) const {
  Paths taken = in_use;
  for (const auto& [report, kind] :
       {std::pair{json, ReportKind::json}, {junit, ReportKind::junit}, {html, ReportKind::html}}) {
    if (report.empty()) continue;
    if (!folder.empty() && normal(report).parent_path() / "" == normal(folder) / "")
      create_folder(folder);
    claim_report(report, kind, command, taken);
    taken.push_back(report);
  }
}

Paths Outputs::with_reports(Paths read) const {
  read.insert(read.begin(), {json, junit, html});
  return read;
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
  show_progress(engine.empty() ? fmt::format("checking step {}", step)
                               : fmt::format("running step {} on {}", step, printable(engine)));
}

void Outputs::write_json(const Dict& result) const {
  if (!json.empty())
    write_file(json,
               pretty_json(Dict{{"lockstep_result", command}, {"version", fuzz::lockstep_version()}}
                               .overlaid(result)));
}

bool Outputs::write_reports(fuzz::Record record, const Dict& more) const {
  record.merged = command == "merge";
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

void warn(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) complain(std::array{"warning: " + warning});
}

void show_finding(const fuzz::Finding& finding, const fuzz::CaseContext& context) {
  end_progress();
  show(describe(finding, paint(), context));
}

void report_to_terminal(fuzz::RunOptions& options) {
  options.on_finding = [](const fuzz::Finding& finding) { show_finding(finding); };
  options.on_news = [](const std::string& line) {
    end_progress();
    show(printable(line) + "\n");
  };
  options.on_shrinking = [quiet = Stopwatch()](const fuzz::Case& smallest) mutable {
    const bool is_live = is_terminal(STDERR_FILENO);
    if (quiet.seconds() < (is_live ? 0.2 : 5)) return;
    quiet = {};
    std::int64_t elements = 0;
    for (const Graph::Input& input : smallest.graph.inputs())
      elements += input.spec.shape.elements();
    const std::string line = fmt::format("shrinking: down to {} elements in {} tensors", elements,
                                         smallest.graph.value_count());
    is_live ? show_progress(line) : complain(std::array{line});
  };
  options.on_progress = [shown = 0.0](const fuzz::Tally& tally, double seconds) mutable {
    if (seconds < shown + 0.2) return;
    shown = seconds;
    show_progress(fmt::format("{:.0f} s: {} cases, {} failed", shown, tally.cases(), tally.failed));
  };
}

ExitStatus Outputs::conclude(fuzz::Record record, const Dict& more) const {
  record.proof = proof;
  record.terminated |= record.interrupted && was_terminated();
  warn(record.warnings());
  end_progress();
  show(summarise(record, paint(), verbose ? fuzz::Detail::verbose : fuzz::Detail::brief));
  if (const std::string error = output_error(); !error.empty()) record.errors.push_back(error);
  const bool is_written = write_reports(record, more);
  if (record.engine_down) return engine_down;
  if (!is_written || !record.errors.empty()) return bad_input;
  repeat_as_error(record.shortfall());
  return exit_status_of(record.outcome());
}

ExitStatus exit_status_of(std::span<const fuzz::NamedRecord> runs) {
  const auto any = [&](auto is_so) {
    return std::ranges::any_of(runs, is_so, &fuzz::NamedRecord::record);
  };
  if (any([](const fuzz::Record& record) { return !record.findings.empty(); })) return found_fault;
  if (any([](const fuzz::Record& record) { return record.engine_down; })) return engine_down;
  if (any([](const fuzz::Record& record) { return !record.errors.empty(); })) return bad_input;
  return exit_status_of(outcome_of(runs));
}

List encode_runs(std::span<const fuzz::NamedRecord> runs) {
  return collect<Value>(runs, [](const fuzz::NamedRecord& run) {
    const Dict report = record_to_json(run.record).as_dict();
    Dict json{{"name", run.name}, {"outcome", encode(run.record.outcome())}};
    for (const char* key : {"summary", "failures", "unchecked", "errors"})
      json.set(key, report.at(key));
    return json;
  });
}

ExitStatus Outputs::conclude_with(const std::vector<fuzz::Gap>& gaps) const {
  const std::string shortfall = no_pass_text(gaps, proof);
  if (shortfall.empty()) {
    warn(collect<std::string>(gaps, [](const fuzz::Gap& gap) { return printable(gap.text); }));
    return held;
  }
  end_progress();
  show(paint().bad(shortfall) + "\n");
  repeat_as_error(shortfall);
  return inconclusive;
}

}  // namespace lockstep::cli
