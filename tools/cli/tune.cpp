#include <unistd.h>

#include <filesystem>

#include <lockstep/gl_tuning.h>

#include "common/base/at_exit.h"
#include "common/base/files.h"
#include "common/base/stopwatch.h"
#include "common/formats/json.h"
#include "engine_gl/tuning/tuned_plan.h"
#include "fuzz/backends/engine_backend.h"
#include "tools/cli/commands.h"
#include "tools/cli/workloads.h"

namespace lockstep::cli {
namespace {

std::string rows_of(const std::string& name, const TuningReport& report) {
  const auto times = [](double before, double after) {
    return fmt::format("{:>11.3f} {:>11.3f} {:>7.2f}x", before, after, before / after);
  };
  std::string rows = fmt::format("  {:<12} {}{}\n", printable(name),
                                 report.default_ms > 0 ? times(report.default_ms, report.tuned_ms)
                                 : report.is_complete  ? "has no large step that is not tuned yet"
                                                       : "not tuned",
                                 report.is_complete ? "" : "  (out of time)");
  for (const TuningReport::Step& step : report.steps) {
    rows += fmt::format("  {:<12} {}  {} for {}\n", "", times(step.default_ms, step.tuned_ms),
                        settings_text(step.choices), step.call);
  }
  for (const auto* reasons : {&report.wrong, &report.refused}) {
    for (const std::string& reason : *reasons)
      rows += fmt::format("  {:<12} dropped: {}\n", "", printable(reason));
  }
  return rows;
}

/// A new, empty file.
std::string scratch_file() {
  std::string path = std::filesystem::temp_directory_path() / "lockstep-plan-XXXXXX";
  const int file = mkstemp(path.data());
  if (file < 0) throw FileError(printable(path) + ": cannot create it");
  close(file);
  return path;
}

}  // namespace

ExitStatus TuneCommand::run() const {
  require(seconds > 0, "--seconds must be above 0");
  check_writable(out);
  gl::earlier_plan(out);
  std::vector<bench::Workload> chosen = chosen_workloads(workloads, model);
  if (workloads.empty()) std::erase_if(chosen, std::mem_fn(&bench::Workload::cold));
  const EngineFactory factory = engines.factory("gl");
  const std::shared_ptr<Engine> engine = factory({});
  auto options = parse_fields<fuzz::CompileSettings>(engines.settings());
  require(!options.compile || options.compile->holds_for("gl"),
          "a tuned plan is for compiled graphs, which --set compile turns off");

  fmt::print("gl: {}\n  {:<12} {:>11} {:>11} {:>8}\n", printable(engine->info().device), "workload",
             "default ms", "tuned ms", "gain");
  const Stopwatch stopwatch;
  std::vector<TuningReport> reports;
  for (const bench::Workload& workload : chosen) {
    // What one leaves of its share goes to the rest.
    const auto left = static_cast<double>(chosen.size() - reports.size());
    options.tune_seconds = (seconds - stopwatch.seconds()) / left;
    if (options.tune_seconds > 0) compile(workload.graph(1), *engine, options);
    const std::vector<TuningReport> made = take_tuning_reports(*engine);
    reports.push_back(made.empty() ? TuningReport{.is_complete = false} : made.front());
    show(rows_of(workload.name, reports.back()));
  }

  // The candidates were held to the defaults. Each workload is now held to the reference under the
  // whole plan, since earlier runs and the other workloads have made choices for it too.
  const std::string draft = scratch_file();
  const AtExit remove([&] { unlink(draft.c_str()); });
  if (!gl::earlier_plan(out).empty()) write_file(draft, read_file(out));
  save_tuned_plan(*engine, draft);
  const EngineFactory tuned = [&](const Dict& own) {
    return factory(own.overlaid({{"tuned_plan", draft}}));
  };
  List results;
  std::vector<fuzz::Gap> gaps;
  bool is_wrong = false;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    bench::Measurement answer;
    check_answer(tuned, engines.settings(), chosen[i].graph(1), answer);
    results.emplace_back(
        Dict{{"name", chosen[i].name}, {"fault", answer.fault}, {"unchecked", answer.unchecked}}
            .overlaid(encode(reports[i]).as_dict()));
    if (!answer.fault.empty())
      show(printable(fmt::format("  {:<12} WRONG: {}", chosen[i].name, answer.fault)) + "\n");
    is_wrong |= !answer.fault.empty();
    if (!answer.unchecked.empty()) {
      gaps.push_back({fmt::format("{} has no checked answer ({}): choose other inputs",
                                  chosen[i].name, answer.unchecked)});
    }
  }
  outputs.write_json({{"device", engine->info().device}, {"workloads", results}});
  const ExitStatus status = is_wrong ? found_fault : outputs.conclude_with(gaps);
  if (status != held) {
    if (is_wrong) {
      show(
          "next: run `lockstep bench` on the wrong workload without a plan. If it passes, delete "
          "any earlier plan, and tune that workload alone\n");
    }
    show("no plan was written\n");
    return status;
  }
  save_tuned_plan(*engine, out);
  show(fmt::format("wrote the plan; use it with --set {}\n",
                   printable(shell_word("tuned_plan=" + out))));
  if (!std::ranges::all_of(reports, &TuningReport::is_complete))
    show("next: give more --seconds, since some candidates were not tried\n");
  return held;
}

}  // namespace lockstep::cli
