#include "fuzz/check/prober.h"

#include <deque>

#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/check/diagnosis.h"
#include "fuzz/reference/probes.h"

namespace lockstep::fuzz {
namespace {

/// A little beyond this, what TF32 does to a sum of random terms fits within its bound.
constexpr std::int64_t shortest_probed_sum = 64;
/// Through a region with more, even the bounds of a probe are too wide to show anything.
constexpr std::int64_t most_sums = 8;
/// A probe with few results may need other values before one of them shows anything.
constexpr std::uint64_t probe_seeds = 4;

/// An activation gives these whatever the sum was.
bool is_saturated(float value) { return value == 0 || std::abs(value) == 1 || value == 6; }

std::int64_t longest_sum(const Step& step, const EngineRun& run) {
  const Graph& graph = run.test_case.graph;
  const OpEntry& entry = run.rules.entries->at(step.op);
  if (entry.summands == Summands::none || graph.spec_of(step.result).dtype != DType::float32)
    return 0;
  return entry.terms_of_longest_sum(graph.specs_of(step.operands), step.options);
}

/// Says what is called. Regions of several nodes fold their weights together, so no two are alike.
std::string call_of(const Step& probed, const Region& region, const Graph& graph) {
  const Step& last = graph.steps()[region.back() - 1];
  std::string call;
  for (const std::int64_t number : region) {
    const Step& step = graph.steps()[number - 1];
    call += (&step == &probed ? "!" : "") + step.op + compact_json(step.attributes);
    if (step.source) call += step.source->op + std::string(name_of(step.source->type));
    if (step.source && last.source && step.source->node != last.source->node &&
        step.source->op != "Constant")
      call += last.name;
    for (const auto& operand : graph.specs_of(step.operands))
      call += operand ? to_string(*operand) : ",";
  }
  return call;
}

/// For each operand of the step, the operand of the region that it is made from, if a probe can
/// take the place of that. Otherwise `none`.
std::vector<Id> sources_of(const Step& step, const Region& region, const EngineRun& run) {
  const Graph& graph = run.test_case.graph;
  return collect<Id>(step.operands, [&](Id value) {
    while (value != Graph::none && std::ranges::binary_search(region, graph.maker_of(value))) {
      const Step& maker = graph.steps()[graph.maker_of(value) - 1];
      if (longest_sum(maker, run) > 0) return Graph::none;
      value = maker.operands.front();
    }
    const bool is_free = value != Graph::none && graph.spec_of(value).dtype == DType::float32 &&
                         !run.test_case.is_internal(value);
    return is_free ? value : Graph::none;
  });
}

/// The narrowest formats that the step's values meet, and whether its sums have a declared depth.
Arithmetic formats_of(const Step& step, const EngineRun& run) {
  const Arithmetic all = run.ranges.model_of(step).arithmetic;
  const FloatFormat storage = run.trace.promises.storage();
  return {significant_bits(storage) < significant_bits(all.operands) ? storage : all.operands,
          all.accumulator, all.results, std::min<std::int64_t>(all.sum_depth, 1)};
}

Case probe_case(const Region& region, const std::vector<Id>& sources,
                const std::vector<Listed>& operands, const EngineRun& run, bool is_repeat) {
  Case part = run.part_with(region, sources, operands);
  if (is_repeat) {
    const Step first = part.graph.steps().front();
    part.graph.add_step({first.op, first.operands, first.attributes});
  }
  return part;
}

/// Gives the runs for which the probe showed nothing. They all share one sweep of the reference.
std::vector<EngineRun*> run_probe(const Case& part, const Region& region, std::string_view values,
                                  const std::vector<EngineRun*>& runs) {
  const int number = static_cast<int>(region.back());
  const std::string context = fmt::format("probed with {}: ", values);
  std::vector<EngineRun*> showing_nothing;
  std::deque<std::pair<EngineRun*, Trace>> traces;
  for (EngineRun* run : runs) {
    ++run->counts.probes;
    if (std::optional<Trace> trace = run->run_part(part, number, context)) {
      traces.emplace_back(run, std::move(*trace));
    } else if (run->active) {
      showing_nothing.push_back(run);
    }
  }
  if (traces.empty()) return showing_nothing;

  const Graph& graph = part.graph;
  const Step& last = graph.steps().back();
  Trace& first = traces.front().second;
  // Only an engine that rewrites a model has its operands rounded, to the model's types.
  for (const Input& input : graph.inputs()) {
    if (!first.rewriting && first.values[input.id]) first.values[input.id] = input.values();
  }
  Propagation ranges(graph, first.values, first.promises, first.rewriting, *runs[0]->rules.entries);
  for (const Step& step : graph.steps()) {
    if (!ranges.sees(step.result)) ranges.carry(step);
  }
  const Evaluation probe = ranges.evaluation_of(last);
  const auto candidates = collect<Candidate>(traces, [&](const auto& each) -> Candidate {
    const Trace& trace = each.second;
    return {trace.values[last.result].get(),
            &trace == &first ? ranges.model_of(last) : ErrorModel(trace.promises, last.op)};
  });
  std::vector<CheckResult> results = compare_with_reference(probe, candidates);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const HostTensor& got = *candidates[i].result;
    if (std::optional<Finding>& finding = results[i].finding) {
      const bool is_plain = finding->kind == Fault::value &&
                            probe.entry.summands != Summands::none && probe.operands.are_exact();
      const std::string cause =
          is_plain ? diagnose(probe, got, candidates[i].model.arithmetic) : "";
      if (region.size() > 1) finding->region = region;
      traces[i].first->blame(number, finding,
                             cause.empty() ? context : fmt::format("{}; {}", cause, context));
    } else if (results[i].weak || std::ranges::all_of(got.values<float>(), is_saturated)) {
      showing_nothing.push_back(traces[i].first);
    }
  }
  return showing_nothing;
}

}  // namespace

bool Prober::is_needed(const Step& step, const EngineRun& run, const CheckResult& result) {
  const std::int64_t terms = longest_sum(step, run);
  if (terms == 0 || result.weak || run.rules.probing == Probing::every_sum) return terms > 0;
  const bool adds_in_floats =
      run.ranges.model_of(step).arithmetic.accumulator == FloatFormat::float32;
  return !result.is_exact && terms >= (adds_in_floats ? shortest_probed_sum : 2);
}

std::vector<Prober::Outcome> Prober::probe(const Step& step, const Region& checked,
                                           const std::vector<EngineRun*>& runs,
                                           bool counts_repeats) {
  const EngineRun& any = *runs.front();
  if (any.rules.probing == Probing::impossible)
    return std::vector(runs.size(), Outcome::showed_nothing);
  const Graph& graph = any.test_case.graph;
  const Summands summands = any.rules.entries->at(step.op).summands;
  const Region region = any.with_whole_nodes(checked);
  std::vector<Id> sources = sources_of(step, region, any);
  if (summands == Summands::products && sources[0] == Graph::none)
    std::swap(sources[0], sources[1]);
  const auto sums = std::ranges::count_if(
      region, [&](auto number) { return longest_sum(graph.steps()[number - 1], any) > 0; });
  if (sources[0] == Graph::none || sums > most_sums)
    return std::vector(runs.size(), Outcome::out_of_reach);

  // Engines specialise a call that comes again, so its probes come twice too.
  std::string call = call_of(step, region, graph);
  const bool is_repeat = counts_repeats && region.size() == 1 && !calls_.insert(call).second;
  if (is_repeat) call += " again";
  const std::int64_t terms = longest_sum(step, any);
  for (const EngineRun* leader : runs) {
    // The runs that have the same formats share their probes.
    std::vector<EngineRun*> group = runs;
    std::erase_if(group, [&](const EngineRun* run) {
      return formats_of(step, *run) != formats_of(step, *leader) ||
             is_proved_.contains({&run->backend, call});
    });
    if (group.empty()) continue;
    const std::vector<Probe> probes =
        probes_for(summands, graph.specs_of(sources), terms, formats_of(step, *leader),
                   leader->ranges.is_regrouped(step));
    for (const EngineRun* run : group) is_proved_[{&run->backend, call}] = !probes.empty();
    for (const Probe& each : probes) {
      std::erase_if(group, [&](const EngineRun* run) {
        return run->has_failed(static_cast<int>(region.back()));
      });
      std::vector<EngineRun*> open = group;
      for (std::uint64_t seed = 0; seed < probe_seeds && !open.empty(); ++seed) {
        const std::vector<Listed> operands = leader->backend.as_held(each.operands(seed));
        open = run_probe(probe_case(region, sources, operands, *leader, is_repeat), region,
                         each.values, open);
      }
      // A line of one element has no sum for a fault to hide in, though its result may be constant.
      for (const EngineRun* run : open)
        is_proved_[{&run->backend, call}] &= terms == 1 || each.may_show_nothing;
    }
  }
  return collect<Outcome>(runs, [&](const EngineRun* run) {
    return is_proved_[{&run->backend, call}] ? Outcome::proved : Outcome::showed_nothing;
  });
}

}  // namespace lockstep::fuzz
