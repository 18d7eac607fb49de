#include "fuzz/check/value_check.h"

#include "common/base/text.h"
#include "fuzz/check/edges.h"
#include "fuzz/check/losses.h"
#include "fuzz/check/rounding_check.h"

namespace lockstep::fuzz {
namespace {

/// It goes up when the bounds of a node change, as an op's own revision does.
constexpr std::int64_t node_revision = 2;

std::optional<Finding> compare_copy(const HostTensor& original, const HostTensor& copy,
                                    const Promises& promises) {
  return compare_with_reference(copy_of(original), {{&copy, {promises, ""}}})[0].finding;
}

}  // namespace

ValueCheck::ValueCheck(const Case& test_case, std::deque<EngineRun>& runs, Stage stage,
                       Prober& prober)
    : case_(test_case), stage_(stage), prober_(prober) {
  for (EngineRun& run : runs) runs_.push_back(&run);
  // First comes the engine that stores the least, as the others can hold its values exactly, or
  // else one that is slow.
  std::ranges::stable_sort(runs_, std::greater{}, [](const EngineRun* run) {
    return std::pair{-significant_bits(run->trace.promises.storage()), run->backend.is_slow()};
  });
}

std::vector<EngineRun*> ValueCheck::active() const {
  std::vector<EngineRun*> going = runs_;
  std::erase_if(going, [](const EngineRun* run) { return !run->active; });
  return going;
}

void ValueCheck::check(int number) {
  number_ = number;
  if (number == 0) {
    for (const Input& input : case_.graph.inputs()) check_input(input);
    return;
  }
  const Step& step = case_.graph.steps()[number - 1];
  std::vector<EngineRun*> seeing_all;
  for (EngineRun* run : active()) {
    if (step.is_read() && !run->trace.is_compiled) {
      run->blame(
          number,
          compare_copy(*run->seen(step.operands[0]), run->trace.steps[number].read.value(), {}),
          "two reads of one tensor disagree: ");
    } else if (!step.computes()) {
      continue;
    } else if (!run->ranges.sees(step.result)) {
      run->ranges.carry(step);
    } else if (stage_ == Stage::exposed && run->ranges.sees_all_of(step)) {
      seeing_all.push_back(run);
    } else {
      const Region region = run->ranges.region_of(step);
      CheckResult result =
          compare_with_reference(run->ranges.evaluation_of(step),
                                 {{run->seen(step.result).get(), run->ranges.model_of(step)}})[0];
      if (result.finding) result.finding->region = region;
      prove(step, region, {note(step, *run, result)});
    }
    run->ranges.leave(step);
  }
  const std::vector<Checked> checked =
      seeing_all.empty() ? std::vector<Checked>() : check_step(step, seeing_all);
  if (step.computes()) check_answer(step.result);
  prove(step, {number}, checked);
}

void ValueCheck::finish() {
  for (EngineRun* run : runs_) {
    const std::string& engine = run->backend.name();
    if (!run->ranges.unpromised.empty() && !have_promised_.contains(run))
      run->verdict.add({.reason = engine + ": it makes no promise on these values"});
    const Finding* finding = run->verdict.of_engine(engine);
    // A kernel's fault is no loss of the format's.
    if (stage_ == Stage::fused || run->trace.rewriting || run->trace.refusal() ||
        (finding != nullptr && !finding->cause))
      continue;
    for (Loss& loss : losses_in(case_.graph, run->trace, *run->rules.entries)) {
      std::tie(loss.engine, loss.node) = std::pair(engine, case_.label_of(loss.step).node);
      run->verdict.losses.push_back(std::move(loss));
    }
  }
}

void ValueCheck::check_input(const Input& input) {
  const Listed values = input.values();
  for (EngineRun* run : active()) {
    const Listed& stored = run->seen(input.id);
    if (stored && stored != values && *stored != *values)
      run->blame(0, compare_copy(*values, *stored, run->trace.promises), quote(input.name) + ": ");
  }
  check_answer(input.id);
}

/// Each engine is checked on the operands that it really had, so that errors do not pile up. For
/// the comparison, an engine whose operands were not the first one's runs the step on those too.
std::vector<ValueCheck::Checked> ValueCheck::check_step(const Step& step,
                                                        const std::vector<EngineRun*>& runs) {
  EngineRun& first = *runs.front();
  std::vector<Checked> checked;
  std::vector<EngineRun*> compared;
  std::vector<Listed> values;
  std::vector<Candidate> candidates;
  for (EngineRun* run : runs) {
    Listed value = run->seen(step.result);
    const ErrorModel model = run->ranges.model_of(step);
    const auto differs = [&](Id id) {
      return id != Graph::none && *run->seen(id) != *first.seen(id);
    };
    if (run != &first && std::ranges::any_of(step.operands, differs)) {
      checked.push_back(
          note(step, *run,
               compare_with_reference(run->ranges.evaluation_of(step), {{value.get(), model}})[0]));
      value = run->active ? rerun(step, *run, first) : nullptr;
    }
    if (!value) continue;
    compared.push_back(run);
    candidates.push_back({values.emplace_back(value).get(), model});
  }

  std::vector<CheckResult> results =
      compare_with_reference(first.ranges.evaluation_of(step), candidates);
  for (std::size_t i = 0; i < compared.size(); ++i) {
    if (values[i] == compared[i]->seen(step.result)) {
      checked.push_back(note(step, *compared[i], results[i]));
    } else {
      compared[i]->blame(number_, results[i].finding,
                         fmt::format("on the operands that {} had: ", first.backend.name()));
    }
    results[i].difference.op = step.op;
    first.tally.largest_difference.keep_larger(results[i].difference);
  }

  const Tolerance* tolerance = first.rules.tolerance_for(step.op);
  for (std::size_t i = 1; tolerance != nullptr && i < compared.size(); ++i) {
    if (!compared[0]->active || !compared[i]->active) continue;
    // The one that is further from the truth gets the blame.
    const bool first_is_worse = results[0].furthest > results[i].furthest;
    const auto [worse, better] = first_is_worse ? std::array{0UL, i} : std::array{i, 0UL};
    compared[worse]->blame(number_,
                           compare_with_rival(*values[worse], *values[better],
                                              compared[better]->backend.name(), *tolerance));
  }
  return checked;
}

Listed ValueCheck::rerun(const Step& step, EngineRun& run, const EngineRun& first) const {
  // No narrow format holds all the values of another.
  const FloatFormat storage = run.trace.promises.storage();
  if (storage != FloatFormat::float32 && storage != first.trace.promises.storage()) return nullptr;
  const Case single = case_.part({case_.graph.maker_of(step.result)}, [&](Id id) {
    return Input{"", first.seen(id)->spec(), first.seen(id)};
  });
  const std::optional<Trace> trace =
      run.run_part(single, number_, "on another engine's operands: ");
  return trace ? trace->values.back() : nullptr;
}

ValueCheck::Checked ValueCheck::note(const Step& step, EngineRun& run, const CheckResult& result) {
  run.blame(number_, result.finding);
  if (result.unpromised) run.ranges.unpromised.insert(step.result);
  if (result.is_unrounded) run.ranges.unrounded.insert(step.result);
  if (!result.unpromised || !result.weak) have_promised_.insert(&run);
  const bool is_single = is_measured(step, run);
  if (is_single) measure(step, run, result);
  const bool is_weak = result.weak || gave_no_numbers(step, run);
  ++(is_single ? run.counts.checks : run.counts.regions);
  if (is_weak) ++(is_single ? run.counts.weak_checks : run.counts.weak_regions);
  return {&run, result};
}

bool ValueCheck::is_measured(const Step& step, const EngineRun& run) const {
  return stage_ == Stage::exposed && (run.trace.rewriting || run.ranges.sees_all_of(step));
}

void ValueCheck::measure(const Step& step, EngineRun& run, const CheckResult& result) const {
  const Label label = case_.label_of(number_);
  if (!result.finding) run.counts.accuracy[label.op].keep_larger(result.accuracy);
  Extreme error = result.error;
  error.op = label.op;
  if (!result.weak) run.counts.worst_error.keep_larger(error);
  run.counts.bias += result.bias;

  // A node may have several results.
  std::vector<StepMeasure>& measures = run.verdict.measures[run.backend.name()];
  const auto place = std::ranges::lower_bound(measures, label.number, {}, &StepMeasure::step);
  if (place != measures.end() && place->step == label.number)
    return place->error.keep_larger(result.accuracy.error);
  const StepTrace& ran = run.trace.steps[number_];
  Region uses;
  for (const Id id : step.operands) {
    const Label maker = case_.label_of(id == Graph::none ? 0 : case_.graph.maker_of(id));
    if (maker.number > 0 && !case_.is_internal(id)) uses.push_back(maker.number);
  }
  measures.insert(
      place, {label.number, label.op, result.accuracy.error,
              ran.memory.stats.peak_bytes - run.trace.steps[number_ - 1].memory.stats.live.bytes,
              uses, run.trace.rewriting ? node_revision : run.rules.entries->at(step.op).revision});
  if (!case_.is_network) return;
  run.verdict.layers.push_back({label.number, label.node, label.op, run.backend.name(),
                                collect<std::string>(ran.paths, &PathCounts::value_type::first),
                                std::round(ran.seconds * 1e6) / 1e3, result.error.share});
}

void ValueCheck::prove(const Step& last, const Region& region,
                       const std::vector<Checked>& checked) {
  std::map<const EngineRun*, bool> is_proved_by_probes;
  const bool gives_floats =
      !checked.empty() && case_.graph.spec_of(last.result).dtype == DType::float32;
  for (std::size_t i = 0; gives_floats && i < region.size(); ++i) {
    const Step& step = case_.graph.steps()[region[i] - 1];
    std::vector<EngineRun*> open;
    for (const auto& [run, result] : checked) {
      if (!run->has_failed(number_) && Prober::is_needed(step, *run, result)) open.push_back(run);
    }
    if (open.empty()) continue;
    const bool counts_repeats = stage_ == Stage::exposed && !open[0]->trace.rewriting;
    const std::vector<Prober::Outcome> outcomes = prober_.probe(step, region, open, counts_repeats);
    for (std::size_t k = 0; k < open.size(); ++k) {
      // A sum that no probe reaches rests on the region's bound, if that is tight.
      if (outcomes[k] == Prober::Outcome::out_of_reach &&
          !std::ranges::find(checked, open[k], &Checked::run)->result.weak)
        continue;
      is_proved_by_probes.try_emplace(open[k], true).first->second &=
          outcomes[k] == Prober::Outcome::proved;
    }
  }

  for (const auto& [run, result] : checked) {
    if (run->has_failed(number_)) continue;
    const auto probed = is_proved_by_probes.find(run);
    grade(last, region, *run, result,
          probed == is_proved_by_probes.end() ? std::nullopt : std::optional(probed->second));
  }
}

void ValueCheck::grade(const Step& last, const Region& region, EngineRun& run,
                       const CheckResult& result, std::optional<bool> is_proved_by_probes) {
  using Reason = UnprovenStep::Reason;
  const bool is_proved = is_proved_by_probes.value_or(!result.weak);
  // A probe has plain values, and so says nothing of those that an engine makes no promise on.
  Reason reason = gave_no_numbers(last, run)         ? Reason::no_numbers
                  : result.weak && result.unpromised ? Reason::no_promise
                  : result.misplaces_nan             ? Reason::misplaced_nan
                  : result.weak                      ? Reason::wide_bound
                                                     : Reason::not_probed;
  // The bound of one op without sums is as tight as its declaration. A product is linear in each
  // operand, so in `float32` its probes leave no more to see.
  const Summands summands = run.rules.entries->at(last.op).summands;
  const bool is_float32 = run.ranges.model_of(last).arithmetic.results == FloatFormat::float32;
  const bool is_settled =
      region.size() == 1 &&
      (summands == Summands::none ||
       (summands == Summands::products && is_float32 && is_proved_by_probes == true));
  RoundingVerdict rounding;
  if (!result.unpromised && (!is_proved || (result.is_blunt && !is_settled)))
    rounding = check_rounding(region, run);
  if (run.has_failed(number_)) return;
  if (rounding.is_in_doubt) reason = Reason::unconfirmed;

  const bool is_statistical = !is_proved && rounding.sensitivity < widest_useful_share;
  const bool is_unproven = !(is_proved || is_statistical) || reason > Reason::not_probed;
  if (is_measured(last, run) && (!is_unproven || reason == Reason::not_probed)) cover(region, run);
  const auto [number, op, node] = case_.label_of(number_);
  if (is_unproven)
    return run.verdict.add({.unproven = {{number, op, {run.backend.name()}, reason, node}}});
  if (is_statistical) {
    const auto is_counted = [&](std::int64_t step) {
      return !case_.is_internal(case_.graph.steps()[step - 1].result);
    };
    run.verdict.add({.statistical = {{number, op, node, rounding.sensitivity,
                                      std::ranges::count_if(region, is_counted)}}});
  }
  if (has_finite_value(*run.seen(last.result))) run.verdict.proved.push_back(last.op);
}

bool ValueCheck::gave_no_numbers(const Step& step, const EngineRun& run) const {
  // A case file, or an answer that came with a model, asks for special values on purpose. So may
  // a lowering, within a node.
  if (!case_.is_network || (step.source && !step.source->is_result) ||
      case_.expect.answers.contains(step.name))
    return false;
  const auto is_output = [&](const auto& output) { return output.second == step.name; };
  return lacks_numbers(*run.seen(step.result), std::ranges::any_of(case_.outputs, is_output));
}

void ValueCheck::cover(const Region& region, EngineRun& run) const {
  for (const std::int64_t number : region) {
    const Step& step = case_.graph.steps()[number - 1];
    if (case_.is_internal(step.result)) continue;
    ++run.counts.ops[case_.label_of(number).op];
    if (run.trace.rewriting) continue;
    add_counts(run.counts.paths, run.trace.steps[number].paths);
    count_edges(case_.graph.specs_of(step.operands), case_.graph.spec_of(step.result),
                run.trace.thresholds, run.counts.edges);
  }
}

void ValueCheck::check_answer(Id value) {
  const auto answer = case_.expect.answers.find(case_.graph.name_of(value));
  if (answer == case_.expect.answers.end()) return;
  for (EngineRun* run : active()) {
    const bool has_erred = run->verdict.of_engine(run->backend.name()) != nullptr;
    if (!run->seen(value) || run->ranges.unpromised.contains(value) || has_erred) continue;
    const std::optional<Finding> miss = compare_with_answer(*run->seen(value), answer->second);
    const bool sees_all = stage_ == Stage::exposed && !run->trace.rewriting;
    const std::optional<Finding> traced =
        miss && miss->kind == Fault::value && sees_all
            ? trace_miss(case_.graph, run->trace, *run->rules.entries, value, answer->second)
            : std::nullopt;
    run->blame(traced ? static_cast<int>(traced->step) : number_, traced ? traced : miss);
  }
}

}  // namespace lockstep::fuzz
