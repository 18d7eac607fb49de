#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <chrono>

#include "common/files.h"
#include "common/text.h"
#include "fuzz/generate/generator.h"
#include "fuzz/judge/judge.h"
#include "fuzz/shrink/shrink.h"

namespace lockstep::fuzz {
namespace {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

std::vector<EngineInfo> describe_all(const Runners& runners, const Dict& config) {
  std::vector<EngineInfo> engines;
  for (const auto& runner : runners) engines.push_back(runner->describe(config));
  return engines;
}

/// A finding that does not recur alone may need what came before it.
constexpr std::int64_t cases_of_history = 16;

Failure investigate(const Judge& judge, const Aim& aim, const CampaignOptions& options,
                    std::int64_t index, const Case& program, const Finding& finding) {
  Failure failure{program.name, "", finding};
  std::vector<Case> cases;
  if (const std::optional<Finding> confirmed = confirm(judge, program, finding)) {
    const Shrunk shrunk = shrink(judge, program, *confirmed);
    failure.finding = shrunk.finding;
    cases = {shrunk.program};
  } else {
    failure.finding.message +=
        "; it did not recur alone, so the file holds the cases before it too";
    for (std::int64_t i = std::max<std::int64_t>(index - cases_of_history, 0); i <= index; ++i) {
      cases.push_back(generate_case(aim, options.seed, i));
    }
  }
  const Finding& found = failure.finding;
  cases.back().note = fmt::format("{}, {}: {}", found.engine, found.op, found.message);
  create_folder(options.folder);
  failure.file = fmt::format("{}/{}.json", options.folder,
                             file_name_for(fmt::format("{}-{}-{}-{}-{}", found.engine, found.op,
                                                       name_of(found.kind), options.seed, index)));
  save_cases(failure.file, cases);
  return failure;
}

}  // namespace

Report run_campaign(const Runners& runners, const CampaignOptions& options,
                    const Listener& listener) {
  const Stopwatch stopwatch;
  const Judge judge(runners);
  const Aim aim{options.ops, options.settings,
                [&](const Dict& config) { return describe_all(runners, config); }};
  Report report{describe_all(runners, options.settings), options.seed};
  std::vector<Finding> first_seen;

  for (std::int64_t index = 0; index < options.cases.value_or(INT64_MAX) &&
                               stopwatch.seconds() < options.seconds.value_or(infinity);
       ++index) {
    const Case program = generate_case(aim, options.seed, index);
    for (const Finding& finding : judge.check(program, report.tally).findings) {
      const auto known = std::ranges::find_if(
          first_seen, [&](const Finding& seen) { return seen.same_fault(finding); });
      if (known != first_seen.end()) {
        ++report.failures[known - first_seen.begin()].count;
        continue;
      }
      first_seen.push_back(finding);
      listener.on_failure(
          report.failures.emplace_back(investigate(judge, aim, options, index, program, finding)));
    }
    report.seconds = stopwatch.seconds();
    listener.on_progress(report);
  }
  return report;
}

Report check_cases(const Runners& runners, const LoadedCases& loaded, const Listener& listener) {
  const Stopwatch stopwatch;
  const Judge judge(runners);
  Report report{.engines = describe_all(runners, {}), .errors = loaded.errors};
  for (const auto& [program, file] : loaded.cases) {
    const Verdict verdict = judge.check(program, report.tally);
    if (!verdict.skipped.empty()) report.skips.push_back({program.name, verdict.skipped});
    for (Finding finding : verdict.findings) {
      finding.message += "; it did not recur when the case ran again";
      listener.on_failure(report.failures.emplace_back(
          Failure{program.name, file, confirm(judge, program, finding).value_or(finding)}));
    }
    report.seconds = stopwatch.seconds();
    listener.on_progress(report);
  }
  return report;
}

}  // namespace lockstep::fuzz
