#include "fuzz/check/checker.h"

#include "fuzz/check/exposure.h"
#include "fuzz/check/outputs.h"
#include "fuzz/check/value_check.h"

namespace lockstep::fuzz {
namespace {

void forget_grades(Verdict& verdict) {
  verdict.unproven.clear();
  verdict.statistical.clear();
}

/// A step has the worst grade that it got on any engine.
void count_grades(Verdict& verdict, Tally& tally) {
  if (!verdict.passed()) forget_grades(verdict);
  std::set<std::int64_t> unproven;
  for (const UnprovenStep& step : verdict.unproven) {
    ++tally.unproven[step.op];
    unproven.insert(step.step);
  }
  std::erase_if(verdict.statistical,
                [&](const auto& each) { return unproven.contains(each.step); });
  for (const StatisticalStep& step : verdict.statistical) {
    ++tally.statistical[step.op];
    tally.sensitivity = std::max(tally.sensitivity, step.sensitivity);
    tally.longest_region = std::max(tally.longest_region, step.length);
  }
}

/// Whether each value that the trace shows, also in a `read`, has just the bits of that in `known`.
bool has_only(const ByName<Listed>& known, const Graph& graph, const Trace& trace) {
  const auto is_known = [&](Id value, const HostTensor& bits) {
    const auto same = known.find(graph.name_of(value));
    return same != known.end() && same->second && *same->second == bits;
  };
  for (Id value = 0; value < std::ssize(trace.values); ++value) {
    if (trace.values[value] && !is_known(value, *trace.values[value])) return false;
  }
  for (std::size_t number = 1; number < trace.steps.size(); ++number) {
    const std::optional<HostTensor>& read = trace.steps[number].read;
    if (read && !is_known(graph.steps()[number - 1].operands[0], *read)) return false;
  }
  return !trace.any_refusal() && std::ranges::all_of(graph.results(), [&](Id result) {
    return trace.values[result] != nullptr;
  });
}

/// Checks one case on some backends that are all held to the same graph.
class GroupCheck {
 public:
  GroupCheck(const Case& test_case, const Rules& rules, Tally& tally, const Observer& observer)
      : case_(test_case), rules_(rules), tally_(tally), observer_(observer) {}

  /// A step's own bound is tighter than a region's, and names the culprit. So every value is
  /// exposed first, and a region is blamed only for what goes away when its values are seen.
  Verdict run(const Backends& group) {
    const bool is_compiled =
        std::ranges::any_of(group, [&](const auto& each) { return each->compiles(case_); });
    const Case as_written = is_compiled ? case_.uncompiled() : case_;
    const Case exposed = as_written.exposed();
    Verdict verdict;
    std::deque<EngineRun> runs;
    for (const auto& backend : group) {
      const EngineRun& added =
          runs.emplace_back(*backend, exposed, trace_of(*backend, exposed), context_for(verdict));
      note_outputs(*backend, exposed, added.trace);
    }
    check_runs(exposed, runs, Stage::exposed);
    if (!verdict.passed() || (!is_compiled && !case_.hides_values())) return verdict;

    std::vector<ByName<Listed>> seen = collect<ByName<Listed>>(
        runs, [&](const EngineRun& each) { return results_in(exposed.graph, each.trace); });
    runs.clear();
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (case_.hides_values()) verdict.add(check_fused(*group[i], as_written, seen[i]));
      if (group[i]->compiles(case_) && verdict.of_engine(group[i]->name()) == nullptr)
        verdict.add(check_fused(*group[i], case_.compiled(), seen[i]));
    }
    return verdict;
  }

  /// By engine, what each gave for the model's outputs, as it is shipped.
  ByName<ByName<Listed>> outputs;

 private:
  RunContext context_for(Verdict& verdict) const { return {rules_, verdict, tally_, observer_}; }

  Trace trace_of(Backend& backend, const Case& form) const {
    Trace trace = backend.run(form, [&](int step) { observer_(&backend, step); });
    observer_(nullptr, 0);
    tally_.engines[backend.name()].compiled_programs += trace.compiled_programs;
    return trace;
  }

  void note_outputs(const Backend& backend, const Case& form, const Trace& trace) {
    for (const auto& [output, name] : case_.outputs) {
      const Id value = form.graph.id_of(name);
      if (value < std::ssize(trace.values) && trace.values[value])
        outputs[backend.name()][output] = trace.values[value];
    }
  }

  /// `seen` has the backend's results from the run in which every value was exposed.
  Verdict check_fused(Backend& backend, const Case& shipped, const ByName<Listed>& seen) {
    Trace as_shipped = trace_of(backend, shipped);
    note_outputs(backend, shipped, as_shipped);
    const bool is_checked =
        !as_shipped.any_refusal() &&
        !first_difference(shipped.graph, results_in(shipped.graph, as_shipped), seen);
    // Those very outputs have passed, and to check a network's regions takes as long again.
    if (is_checked && shipped.is_network) return {};

    const PathCounts paths = as_shipped.is_compiled ? as_shipped.steps.back().paths : PathCounts();
    Exposure widest = widest_exposure(shipped, std::move(as_shipped),
                                      [&](const Case& wider) { return trace_of(backend, wider); });
    Verdict verdict;
    std::deque<EngineRun> runs;
    runs.emplace_back(backend, widest.test_case, std::move(widest.trace), context_for(verdict));
    // Results that have passed bit for bit, step by step, need no second reference.
    const bool is_repeat =
        !runs[0].trace.rewriting && has_only(seen, widest.test_case.graph, runs[0].trace);
    check_runs(widest.test_case, runs, is_repeat ? std::nullopt : std::optional(Stage::fused));
    if (verdict.passed() && widest.change)
      runs[0].blame(static_cast<int>(widest.change->step), widest.change);
    if (verdict.findings.empty() && !shipped.is_network)
      add_counts(tally_.engines[backend.name()].paths, paths);
    if (is_checked) forget_grades(verdict);
    return verdict;
  }

  /// Without a stage, it checks refusals and memory, and no values.
  void check_runs(const Case& form, std::deque<EngineRun>& runs, std::optional<Stage> stage) {
    const auto for_each_active = [&](auto&& check, auto&&... arguments) {
      for (EngineRun& each : runs) {
        if (each.active) std::invoke(check, each, arguments...);
      }
    };
    const Graph& graph = form.graph;
    const auto releases = releases_of(graph);
    std::optional<ValueCheck> values;
    if (stage) values.emplace(form, runs, *stage, prober_);
    Usage implied;
    const auto usage_of = [&](Id value) { return Usage{1, graph.spec_of(value).bytes()}; };
    for (const Input& input : graph.inputs()) implied += usage_of(input.id);
    for_each_active(&EngineRun::check_readability);
    for (int number = 0; number < std::ssize(releases); ++number) {
      for_each_active(&EngineRun::check_refusal, number, implied);
      if (std::ranges::none_of(runs, &EngineRun::active)) break;
      observer_(nullptr, number);
      if (values) values->check(number);
      if (number > 0 && graph.steps()[number - 1].computes())
        implied += usage_of(graph.steps()[number - 1].result);
      for (const Id value : releases[number]) implied -= usage_of(value);
      for_each_active(&EngineRun::check_memory, number, implied);
    }
    if (values) values->finish();
    for (EngineRun& each : runs) each.check_ending();
  }

  const Case& case_;
  const Rules& rules_;
  Tally& tally_;
  const Observer& observer_;
  Prober prober_;
};

/// The steps that reports count: those of the graph, or its nodes.
std::int64_t steps_in(const Case& test_case) {
  if (!test_case.labels) return std::ssize(test_case.graph.steps());
  std::int64_t nodes = 0;
  for (const auto& [value, label] : *test_case.labels) nodes = std::max(nodes, label.number);
  return nodes;
}

/// Every engine, each of its runs and the reference then share one copy of a random input.
Case with_inputs_drawn(Case test_case) {
  const auto is_worth_it = [](const Input& input) {
    return std::holds_alternative<Random>(input.source) && input.spec.shape.elements() > 1000;
  };
  const Graph& graph = test_case.graph;
  if (std::ranges::none_of(graph.inputs(), is_worth_it)) return test_case;
  std::vector<Input> inputs = graph.inputs();
  for (Input& input : inputs) {
    if (is_worth_it(input)) input.source = input.values();
  }
  test_case.graph = {std::move(inputs), graph.steps(), graph.outputs(), graph.ops()};
  return test_case;
}

Verdict check_on(const Backends& backends, const Case& test_case, const Rules& rules, Tally& tally,
                 const Observer& observer) {
  Backends stepwise;
  std::vector<std::pair<std::shared_ptr<Backend>, Case>> others;
  for (const auto& backend : backends) {
    if (std::optional<Case> meaning = backend->interpret(test_case, 0)) {
      others.emplace_back(backend, std::move(*meaning));
    } else {
      stepwise.push_back(backend);
    }
  }
  tally.steps += steps_in(stepwise.empty() ? others[0].second : test_case);

  GroupCheck together(test_case, rules, tally, observer);
  Verdict verdict = stepwise.empty() ? Verdict() : together.run(stepwise);
  std::vector<ByName<ByName<Listed>>> outputs{std::move(together.outputs)};
  for (const auto& [backend, first_meaning] : others) {
    GroupCheck alone(first_meaning, rules, tally, observer);
    Verdict own = alone.run({backend});
    outputs.push_back(std::move(alone.outputs));
    for (std::size_t number = 1; !own.findings.empty(); ++number) {
      const std::optional<Case> meaning = backend->interpret(test_case, number);
      if (!meaning) break;
      Tally counted;
      if (Verdict other = GroupCheck(*meaning, rules, counted, observer).run({backend});
          other.passed()) {
        own = std::move(other);
        tally += counted;
      }
    }
    verdict.add(std::move(own));
  }
  compare_outputs(test_case, outputs, rules, verdict, tally);
  return verdict;
}

}  // namespace

const Tolerance* Rules::tolerance_for(const std::string& op) const {
  const auto found = tolerances.find(tolerances.contains(op) ? op : "");
  return found == tolerances.end() ? nullptr : &found->second;
}

Verdict Checker::check(const Case& test_case, Tally& tally, const Observer& observer) const {
  check_work(test_case.graph, *rules_.entries);
  Verdict verdict = check_on(backends_, with_inputs_drawn(test_case), rules_, tally, observer);
  count_grades(verdict, tally);

  for (const auto& backend : backends_) {
    // A network has many findings, and one run under other settings answers for them all.
    std::vector<std::pair<Dict, Verdict>> reruns;
    const auto verdict_under = [&](const Dict& settings) -> const Verdict& {
      const auto earlier = std::ranges::find(reruns, settings, &std::pair<Dict, Verdict>::first);
      if (earlier != reruns.end()) return earlier->second;
      Case varied = test_case;
      varied.settings = varied.settings.overlaid(settings);
      varied.expect.paths.clear();
      Tally unused;
      return reruns.emplace_back(settings, check_on({backend}, varied, rules_, unused, observer))
          .second;
    };
    for (Finding& finding : verdict.findings) {
      if (finding.engine != backend->name()) continue;
      backend->explain(finding, test_case, [&, step = finding.step](const Dict& settings) {
        const Verdict& again = verdict_under(settings);
        if (!test_case.is_network || finding.kind != Fault::value) return !again.passed();
        return std::ranges::count(again.findings, step, &Finding::step) > 0;
      });
    }
  }
  return verdict;
}

}  // namespace lockstep::fuzz
