#include "fuzz/judge/judge.h"

#include "fuzz/judge/results.h"

namespace lockstep::fuzz {

Verdict Judge::judge_once(const Case& test_case, Tally& tally, const Observer& observer) const {
  Verdict verdict;
  std::vector<Party> parties;
  for (const auto& runner : runners_) {
    parties.push_back({runner.get(), &test_case, &verdict, &tally.engines[runner->name()],
                       &observer,
                       runner->run(test_case, [&](int step) { observer(runner.get(), step); })});
    parties.back().tally->compiled_programs += parties.back().trace.compiled_programs;
  }
  observer(nullptr, 0);
  // The others run steps again on the first one's operands. So first comes the engine that stores
  // the least, as the others can hold those exactly, or else one that is slow.
  std::ranges::stable_sort(parties, std::greater{}, [](const Party& party) {
    return std::pair{-significant_bits(party.trace.promises.storage()), party.runner->is_slow()};
  });
  const auto for_each_active = [&](auto&& judge, auto&&... arguments) {
    for (Party& party : parties) {
      if (party.active) std::invoke(judge, party, arguments...);
    }
  };

  const Graph& graph = test_case.graph;
  const auto releases = releases_of(graph);
  Results results(test_case, parties, rules_, tally);
  Usage implied;
  const auto usage_of = [&](Id value) { return Usage{1, graph.spec_of(value).bytes()}; };
  for (const Input& input : graph.inputs()) implied += usage_of(input.id);
  for_each_active(&Party::judge_readability);
  for (int number = 0; number < std::ssize(releases); ++number) {
    for_each_active(&Party::judge_refusal, number, implied);
    if (std::ranges::none_of(parties, &Party::active)) break;
    observer(nullptr, number);
    results.judge(number);
    if (number > 0 && graph.steps()[number - 1].computes())
      implied += usage_of(graph.steps()[number - 1].result);
    for (const Id value : releases[number]) {
      implied -= usage_of(value);
      results.release(value);
    }
    for_each_active(&Party::judge_memory, number, implied);
  }
  results.finish();
  for (Party& party : parties) party.judge_ending();

  using Status = Verdict::Status;
  if (!verdict.reason.empty()) verdict.status = Status::skipped;
  if (!verdict.findings.empty())
    std::tie(verdict.status, verdict.reason) = std::pair{Status::failed, ""};
  return verdict;
}

Verdict Judge::judge_eager(const Case& test_case, Tally& tally, const Observer& observer) const {
  Verdict verdict = test_case.hides_values() ? judge_once(test_case.exposed(), tally, observer)
                                             : judge_once(test_case, tally, observer);
  // A step's own bound is tighter than a region's, and names the culprit. So a region is blamed
  // only for what goes away when its values are seen.
  if (verdict.passed() && test_case.hides_values()) {
    Verdict as_written = judge_once(test_case, tally, observer);
    if (!as_written.findings.empty()) return as_written;
  }
  return verdict;
}

Verdict Judge::check(const Case& test_case, Tally& tally, const Observer& observer) const {
  check_work(test_case.graph, *rules_.entries);
  tally.steps += std::ssize(test_case.graph.steps());
  const bool is_compiled = std::ranges::any_of(
      runners_, [&](const std::shared_ptr<Runner>& runner) { return runner->compiles(test_case); });
  Verdict verdict = is_compiled ? judge_eager(test_case.uncompiled(), tally, observer)
                                : judge_eager(test_case, tally, observer);
  if (is_compiled && verdict.passed()) add_compiled(test_case, verdict, tally, observer);
  if (!verdict.passed()) verdict.unproven.clear();
  for (const UnprovenStep& step : verdict.unproven) ++tally.unproven[step.op];
  return verdict;
}

}  // namespace lockstep::fuzz
