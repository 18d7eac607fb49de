#include <algorithm>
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

}  // namespace

Report check_cases(const LoadedCases& loaded, const RunOptions& options) {
  const Stopwatch stopwatch;
  const std::unique_ptr<Worker> first = options.make_worker();
  Report report{.engines = first->engines(), .errors = loaded.errors};

  // Verdicts are reported in the order of the cases, whichever worker is quicker.
  std::map<std::size_t, Verdict> waiting;
  std::size_t reported = 0;
  const auto publish = [&](std::size_t position, const Verdict& verdict) {
    const auto& [program, file] = loaded.cases[position];
    if (!verdict.skipped.empty()) report.skips.push_back({program.name, verdict.skipped});
    for (const Finding& finding : verdict.findings) {
      options.on_failure(report.failures.emplace_back(Failure{.name = program.name,
                                                              .file = file,
                                                              .finding = finding,
                                                              .replay = options.replay_of(file)}));
    }
  };

  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  run_crew(options, *first, std::ssize(loaded.cases), [&](Worker& worker) {
    const std::size_t position = next++;
    if (position >= loaded.cases.size()) return false;
    const Case& program = loaded.cases[position].program;
    Tally tally;
    Verdict verdict = confirmed_verdict(worker, program, tally);
    std::erase_if(verdict.findings, [&](const Finding& finding) {
      return is_known(options.known, program.name, finding);
    });
    if (verdict.findings.empty()) std::swap(tally.failed, tally.known);

    const std::scoped_lock lock(mutex);
    report.tally += tally;
    waiting.emplace(position, std::move(verdict));
    for (; waiting.contains(reported); ++reported)
      publish(reported, waiting.extract(reported).mapped());
    report.seconds = stopwatch.seconds();
    options.on_progress(report);
    return true;
  });
  for (const auto& [position, verdict] : waiting) publish(position, verdict);
  report.interrupted = options.is_interrupted();
  return report;
}

}  // namespace lockstep::fuzz
