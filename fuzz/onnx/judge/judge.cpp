#include "fuzz/onnx/judge/judge.h"

#include "fuzz/onnx/judge/trial.h"

namespace lockstep::fuzz {
namespace {

/// Up to here a shipped model is judged as a whole too, before it is judged as a network.
constexpr std::size_t most_nodes_as_a_whole = 12;

/// A case with nodes, as a case with steps.
Verdict judge_import(const Case& test_case, const Specimen& specimen, const Judge& judge,
                     Tally& tally, const Observer& observer) {
  const ModelGraph model = specimen.imported(Doubles::as_floats);
  const Graph& graph = model.graph;
  Case lowered{test_case.name, test_case.note, test_case.settings, {graph.inputs(), graph.steps()}};
  for (const ModelValue& output : model.outputs) {
    if (test_case.expect.answers.contains(output.name))
      lowered.expect.answers[graph.name_of(output.value)] =
          test_case.expect.answers.at(output.name);
  }
  Tally by_step;
  Verdict verdict = judge.check(lowered, by_step, observer);
  for (auto& [name, engine] : by_step.engines) {
    if (!verdict.passed()) break;
    for (const lowering::Node& node : specimen.nodes()) ++engine.ops[node.op];
  }
  tally += by_step;
  for (Finding& finding : verdict.findings) {
    if (finding.step > 0) finding.node = model.nodes.at(graph.steps().at(finding.step - 1).name);
  }
  return verdict;
}

/// A shipped model's case knows its answers by the names in our import, and the engine by its own.
Case with_answers_by_output(Case test_case, const Specimen& specimen) {
  if (test_case.has_nodes() || test_case.expect.answers.empty()) return test_case;
  const ByName<KnownAnswer> answers = std::exchange(test_case.expect.answers, {});
  const ModelGraph model = specimen.imported();
  for (const ModelValue& output : model.outputs) {
    if (const auto answer = answers.find(model.graph.name_of(output.value));
        answer != answers.end())
      test_case.expect.answers[output.name] = answer->second;
  }
  return test_case;
}

}  // namespace

Verdict judge_model(const Case& test_case, const Runners& runners, const Rules& rules,
                    Engine& folder, Tally& tally, const Observer& observer) {
  std::optional<Specimen> specimen;
  if (test_case.model) specimen.emplace(test_case, folder);
  Runners stepwise = runners;
  std::erase_if(stepwise, [](const auto& runner) { return runner->whole_models() != nullptr; });
  Verdict verdict;
  if (stepwise.empty()) {
    tally.steps += specimen ? std::ssize(specimen->nodes()) : 0;
  } else {
    const Judge judge(stepwise, rules);
    verdict = specimen && test_case.has_nodes()
                  ? judge_import(test_case, *specimen, judge, tally, observer)
                  : judge.check(test_case, tally, observer);
  }

  const std::size_t counted = verdict.unproven.size();
  for (const auto& runner : runners) {
    if (runner->whole_models() == nullptr) continue;
    EngineTally& counts = tally.engines[runner->name()];
    if (!specimen) {
      verdict.reason = runner->name() + ": it takes ONNX models, and no steps";
      continue;
    }
    const Case shipped = with_answers_by_output(test_case, *specimen);
    const Trial trial(shipped, *specimen, *runner, observer);
    if (test_case.has_nodes()) {
      judge_small_model(trial, verdict, counts);
      continue;
    }
    judge_network(trial, verdict, counts);
    if (verdict.of_engine(runner->name()) != nullptr ||
        specimen->nodes().size() > most_nodes_as_a_whole)
      continue;
    Verdict whole;
    judge_small_model(trial, whole, counts);
    verdict.findings.insert(verdict.findings.end(), whole.findings.begin(), whole.findings.end());
  }

  using Status = Verdict::Status;
  verdict.status = !verdict.findings.empty() ? Status::failed
                   : verdict.reason.empty()  ? Status::passed
                                             : Status::skipped;
  if (!verdict.findings.empty()) verdict.reason.clear();
  if (!verdict.passed()) verdict.unproven.clear();
  for (std::size_t i = counted; i < verdict.unproven.size(); ++i)
    ++tally.unproven[verdict.unproven[i].op];
  return verdict;
}

}  // namespace lockstep::fuzz
