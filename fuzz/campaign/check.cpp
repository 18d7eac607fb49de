#include <mutex>

#include "fuzz/campaign/known_review.h"

namespace lockstep::fuzz {
namespace {

/// The verdict on one case, with each finding at the step that is really to blame.
Verdict check_one(Worker& worker, const LoadedCase& loaded, Tally& tally) {
  const Stopwatch stopwatch;
  const Case& test_case = loaded.test_case;
  Verdict verdict = worker.check(test_case, tally);
  for (Finding& finding : verdict.findings) {
    if (test_case.is_network && !finding.nodes.empty()) continue;  // It has run many times.
    if (finding.kind == Fault::timeout || &finding != verdict.of_engine(finding.engine)) continue;
    const std::optional<Finding> again = confirm(std::ref(worker), test_case, finding);
    if (again) {
      finding = *again;
      // A prefix of a model no longer knows its nodes.
      if (finding.node.empty()) finding.node = test_case.label_of(finding.step).node;
    } else {
      finding.message += "; it did not recur when the case ran again";
    }
  }
  verdict.seconds = std::round(stopwatch.seconds() * 1000) / 1000;
  std::tie(verdict.name, verdict.file) = std::tie(test_case.name, loaded.file);
  if (verdict.passed()) verdict.digest = digest_of(test_case);
  return verdict;
}

void publish(const LoadedCase& loaded, Verdict verdict, Record& record, const RunOptions& options) {
  const Case& test_case = loaded.test_case;
  for (Layer& layer : verdict.layers) {
    layer.is_wrong = std::ranges::any_of(verdict.findings, [&](const Finding& finding) {
      return finding.step == layer.step && finding.engine == layer.engine;
    });
  }
  std::tie(verdict.unchecked, verdict.warnings) = std::tie(loaded.unchecked, loaded.warnings);
  // A suite has other cases beside a skipped one, but a model is what the user came to check.
  if (test_case.is_network && verdict.status == Verdict::Status::skipped)
    verdict.unchecked.push_back("it was skipped (" + verdict.reason + "): choose other engines");
  if (verdict.reason == Verdict::out_of_memory)
    record.errors.push_back(printable(verdict.name) + ": " + verdict.reason);
  bool all_known = !verdict.findings.empty();
  for (Finding& finding : verdict.findings) {
    std::tie(finding.name, finding.note, finding.file) =
        std::tie(verdict.name, test_case.note, verdict.file);
    if (!verdict.file.empty())
      finding.replay = options.replay_of(verdict.file) + loaded.replay_options;
    all_known &=
        add_finding(record, finding, options.known, options.on_finding) == Verdict::Status::known;
  }
  if (all_known) verdict.status = Verdict::Status::known;
  for (EngineRecord& engine : record.measured.engines) {
    if (!verdict.passed()) break;
    engine.cases.push_back(
        {verdict.name, verdict.digest, steps_to_record(std::move(verdict.measures[engine.name]))});
  }
  record.verdicts.push_back(std::move(verdict));
}

}  // namespace

Record check_cases(const LoadedCases& loaded, const RunOptions& options,
                   const std::function<void(Record&)>& review) {
  const Stopwatch stopwatch;
  const std::unique_ptr<Worker> first = options.make_worker();
  Record record{.engines = first->engines(), .errors = loaded.errors};
  options.on_start(record.engines);
  for (const EngineSummary& engine : record.engines)
    record.measured.engines.push_back({engine.name, engine.model, engine.device, options.settings});

  // Verdicts are reported in the order of the cases, whichever worker is quicker.
  std::map<std::size_t, Verdict> waiting;
  std::size_t reported = 0;
  std::atomic<std::size_t> next = 0;
  Tally progress;
  std::mutex mutex;
  run_workers(options, *first, std::ssize(loaded.cases), record, [&](Worker& worker) {
    const std::size_t position = next++;
    if (position >= loaded.cases.size()) return false;
    Tally tally;
    Verdict verdict = check_one(worker, loaded.cases[position], tally);

    const std::scoped_lock lock(mutex);
    record.tally += tally;
    progress.count(verdict);
    waiting.emplace(position, std::move(verdict));
    for (; waiting.contains(reported); ++reported)
      publish(loaded.cases[reported], waiting.extract(reported).mapped(), record, options);
    record.seconds = stopwatch.seconds();
    options.on_progress(progress, record.seconds);
    return true;
  });
  for (const auto& [position, verdict] : waiting)
    publish(loaded.cases[position], verdict, record, options);
  record.measured.sort();
  record.interrupted = options.is_interrupted();
  if (review) review(record);
  for (const KnownFault& fault : options.known) note_exceeded_limit(fault, record);
  for (const Verdict& verdict : record.verdicts) record.tally.count(verdict);
  return record;
}

}  // namespace lockstep::fuzz
