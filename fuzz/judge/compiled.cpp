// Judges the compiled form of a case whose steps have passed one by one.

#include "common/base/text.h"
#include "fuzz/judge/judge.h"
#include "fuzz/judge/values.h"

namespace lockstep::fuzz {
namespace {

Case keeping(const Case& test_case, const std::vector<Id>& values) {
  Case wider = test_case;
  for (const Id value : values) {
    if (!wider.graph.is_disposed(value)) wider.graph.add_output(value);
  }
  return wider;
}

/// Bit for bit, but any NaN is as good as another, and so is either zero.
std::optional<Finding> first_difference(const Graph& graph, const Trace& trace, const Trace& other,
                                        const std::string& other_name) {
  for (const Id output : graph.results()) {
    const Listed& got = trace.values.at(output);
    const Listed& wanted = other.values.at(output);
    std::optional<Finding> finding =
        got && wanted && got->spec() == wanted->spec()
            ? compare_with_rival(*got, *wanted, other_name, {0, 0})
            : Finding{Fault::shape, "a result is missing, or has the wrong shape"};
    if (!finding) continue;
    finding->step = graph.maker_of(output);
    return finding;
  }
  return std::nullopt;
}

}  // namespace

Verdict Judge::judge_compiled(const Case& shipped, const std::shared_ptr<Runner>& runner,
                              Tally& tally, const Observer& observer) const {
  const Judge alone({runner}, rules_);
  const auto run = [&](const Case& form) {
    Trace trace = runner->run(form, [&](int step) { observer(runner.get(), step); });
    observer(nullptr, 0);
    return trace;
  };
  const Trace as_shipped = run(shipped);
  if (as_shipped.refusal() || as_shipped.ending.refusal)
    return alone.judge_once(shipped, tally, observer);
  // Its own steps are proved, and to judge a network's regions takes as long again.
  if (shipped.is_network &&
      !first_difference(shipped.graph, as_shipped, run(shipped.uncompiled()), ""))
    return {};

  // Each region is then one fused kernel.
  const Case opened = keeping(shipped, as_shipped.held);
  Verdict verdict = alone.judge_once(opened, tally, observer);
  if (!verdict.passed()) return verdict;
  // A value that is kept has memory of its own, and is brought back to its first layout.
  if (auto finding = first_difference(shipped.graph, as_shipped, run(opened),
                                      "what it gives when more values are kept")) {
    finding->engine = runner->name();
    finding->op = shipped.op_at(finding->step);
    finding->paths =
        collect<std::string>(as_shipped.steps.back().paths, &PathCounts::value_type::first);
    return {.status = Verdict::Status::failed, .findings = {*finding}};
  }
  if (!shipped.is_network)
    add_counts(tally.engines[runner->name()].paths, as_shipped.steps.back().paths);
  return verdict;
}

void Judge::add_compiled(const Case& test_case, Verdict& verdict, Tally& tally,
                         const Observer& observer) const {
  const Case shipped = test_case.compiled();
  for (const auto& runner : runners_) {
    if (!runner->compiles(test_case)) continue;
    const Verdict own = judge_compiled(shipped, runner, tally, observer);
    if (test_case.is_network)
      verdict.unproven.insert(verdict.unproven.end(), own.unproven.begin(), own.unproven.end());
    if (own.findings.empty()) continue;
    verdict.status = Verdict::Status::failed;
    Finding& finding = verdict.findings.emplace_back(own.findings.front());
    finding.passes.emplace();
    for (const std::string& path : finding.paths) {
      if (!is_pass(path)) continue;
      const std::string pass = path.substr(pass_prefix.size());
      Case without = shipped;
      without.settings.set(pass, false);
      without.expect.paths.clear();
      if (Tally unused; judge_compiled(without, runner, unused, observer).findings.empty())
        finding.passes->push_back(pass);
    }
  }
}

}  // namespace lockstep::fuzz
