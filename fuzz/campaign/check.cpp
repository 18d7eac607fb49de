#include <algorithm>
#include <cmath>
#include <mutex>

#include "fuzz/campaign/campaign.h"

namespace lockstep::fuzz {
namespace {

/// The verdict on one case, with each finding at the step that is really to blame.
Verdict confirmed_verdict(Worker& worker, const Case& program, Tally& tally) {
  Verdict verdict = worker.check(program, tally);
  for (Finding& finding : verdict.findings) {
    if (finding.kind == Fault::timeout) continue;
    const std::optional<Finding> again = confirm(std::ref(worker), program, finding);
    if (again) {
      finding = *again;
    } else {
      finding.message += "; it did not recur when the case ran again";
    }
  }
  return verdict;
}

/// What came of one case.
struct Checked {
  Verdict verdict;
  double seconds = 0;
  std::string digest;
};

Checked check_one(Worker& worker, const Case& program, Tally& tally) {
  const Stopwatch stopwatch;
  Checked checked{confirmed_verdict(worker, program, tally), stopwatch.seconds()};
  if (checked.verdict.passed()) checked.digest = digest_of(program);
  return checked;
}

void publish(const LoadedCase& loaded, const Checked& checked, Report& report,
             const RunOptions& options) {
  using Status = Outcome::Status;
  const auto& [program, file] = loaded;
  const Verdict& verdict = checked.verdict;
  Status status = !verdict.findings.empty() ? Status::known
                  : verdict.passed()        ? Status::passed
                                            : Status::skipped;
  for (const Finding& finding : verdict.findings) {
    const Failure failure{.name = program.name,
                          .file = file,
                          .finding = finding,
                          .replay = file.empty() ? "" : options.replay_of(file),
                          .note = program.note};
    if (is_known(options.known, program.name, finding)) {
      report.accepted.push_back(failure);
    } else {
      status = Status::failed;
      options.on_failure(report.failures.emplace_back(failure));
    }
  }
  if (status == Status::known) {
    --report.tally.failed;
    ++report.tally.known;
  }
  report.outcomes.push_back({program.name, file, status,
                             status == Status::skipped ? verdict.skipped : "",
                             std::round(checked.seconds * 1000) / 1000, checked.digest});
  if (status != Status::passed) return;

  CaseRecord record{program.name, checked.digest};
  for (EngineRecord& engine : report.measured.engines) {
    const auto measures = verdict.measures.find(engine.name);
    if (measures != verdict.measures.end())
      record.steps = steps_to_record(program, measures->second);
    engine.cases.push_back(record);
  }
}

}  // namespace

Report check_cases(const LoadedCases& loaded, const RunOptions& options) {
  const Stopwatch stopwatch;
  const std::unique_ptr<Worker> first = options.make_worker();
  Report report{.engines = first->engines(), .errors = loaded.errors};
  options.on_start(report.engines);
  for (const EngineSummary& engine : report.engines)
    report.measured.engines.push_back({engine.name, engine.model, engine.device, options.settings});

  // Verdicts are reported in the order of the cases, whichever worker is quicker.
  std::map<std::size_t, Checked> waiting;
  std::size_t reported = 0;
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  run_crew(options, *first, std::ssize(loaded.cases), [&](Worker& worker) {
    const std::size_t position = next++;
    if (position >= loaded.cases.size()) return false;
    Tally tally;
    Checked checked = check_one(worker, loaded.cases[position].program, tally);

    const std::scoped_lock lock(mutex);
    report.tally += tally;
    waiting.emplace(position, std::move(checked));
    for (; waiting.contains(reported); ++reported)
      publish(loaded.cases[reported], waiting.extract(reported).mapped(), report, options);
    report.seconds = stopwatch.seconds();
    options.on_progress(report);
    return true;
  });
  for (const auto& [position, checked] : waiting)
    publish(loaded.cases[position], checked, report, options);
  report.measured.sort();
  report.interrupted = options.is_interrupted();
  return report;
}

}  // namespace lockstep::fuzz
