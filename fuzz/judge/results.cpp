#include "fuzz/judge/results.h"

#include "common/base/text.h"
#include "fuzz/judge/edges.h"
#include "fuzz/judge/losses.h"

namespace lockstep::fuzz {

Results::Results(const Case& test_case, std::vector<Party>& parties, const Rules& rules,
                 Tally& tally)
    : case_(test_case), rules_(rules), tally_(tally), prover_(test_case, *rules.entries) {
  for (Party& party : parties) sides_.push_back({&party, {test_case.graph, party.trace}});
}

Candidate Results::Side::candidate(const HostTensor* result, const Step& step) const {
  Obligation obligation(party->trace.promises, step.op);
  obligation.excused =
      std::ranges::any_of(step.operands, [&](Id id) { return doubtful.contains(id); }) ||
      has_special_attribute(party->trace.promises, step.attributes);
  return {result, obligation};
}

void Results::Side::answer_for(int number, Id value, const Assessment& assessment) {
  party->blame(number, assessment.finding);
  if (assessment.unpromised) doubtful.insert(value);
  has_promised |= !assessment.unpromised || !assessment.weak;
}

std::vector<Results::Side*> Results::active() {
  std::vector<Side*> going;
  for (Side& side : sides_) {
    if (side.party->active) going.push_back(&side);
  }
  return going;
}

void Results::judge(int number) {
  number_ = number;
  if (number == 0) {
    for (const Input& input : case_.graph.inputs()) judge_input(input);
    return;
  }
  const Step& step = case_.graph.steps()[number - 1];
  std::vector<Side*> seeing_all;
  for (Side* side : active()) {
    if (step.is_read() && !side->party->trace.is_compiled) {
      static const Promises in_full;
      const HostTensor& read = side->party->trace.steps[number].read.value();
      side->party->blame(
          number,
          assess(copy_of(*side->seen(step.operands[0])), {{&read, {in_full, ""}}})[0].finding,
          "two reads of one tensor disagree: ");
    } else if (step.computes()) {
      // A compiled step is a call that has been measured and probed already.
      const bool is_alone = side->regions.sees_all_of(step) && !side->party->trace.is_compiled;
      is_alone ? seeing_all.push_back(side) : judge_region(step, *side);
    }
  }
  if (!seeing_all.empty()) judge_step(step, seeing_all);
  if (step.computes()) judge_answer(step.result);
  prove(step, seeing_all);
}

void Results::release(Id value) {
  for (Side& side : sides_) side.regions.forget(value);
}

void Results::finish() {
  for (const Side& side : sides_) {
    if (!side.doubtful.empty() && !side.has_promised)
      side.party->verdict->reason =
          side.party->runner->name() + ": it makes no promise on these values";
    const Party& party = *side.party;
    const Finding* finding = party.verdict->of_engine(party.runner->name());
    // A kernel's fault is no loss of the format's.
    if (case_.hides_values() || party.trace.refusal() || (finding != nullptr && !finding->cause))
      continue;
    for (Loss& loss : losses_in(case_.graph, party.trace, *rules_.entries)) {
      loss.engine = party.runner->name();
      party.verdict->losses.push_back(std::move(loss));
    }
  }
}

void Results::judge_input(const Input& input) {
  const Listed values = input.values();
  for (Side* side : active()) {
    const Listed& stored = side->seen(input.id);
    if (!stored) {
      side->regions.carry(input.id, copy_of(*values), {side->party->trace.promises, ""});
    } else if (*stored != *values) {
      side->party->blame(0,
                         assess(copy_of(*values), {side->candidate(stored.get(), {})})[0].finding,
                         quote(input.name) + ": ");
    }
  }
  judge_answer(input.id);
}

void Results::judge_region(const Step& step, Side& side) {
  const Evaluation evaluation(rules_.entries->at(step.op), step.options,
                              side.regions.operands_of(step));
  const Candidate candidate = side.candidate(side.seen(step.result).get(), step);
  if (candidate.result == nullptr) {
    if (!side.regions.carry(step.result, evaluation, candidate.obligation))
      side.doubtful.insert(step.result);
    return;
  }
  Assessment assessment = assess(evaluation, {candidate})[0];
  if (assessment.finding) assessment.finding->region = side.regions.region_of(step);
  side.answer_for(number_, step.result, assessment);
  // The error is that of several ops, so it is a measure of none, and covers none.
  ++side.party->tally->regions;
  side.party->tally->weak_regions += assessment.weak ? 1 : 0;
  if (assessment.weak) leave_unproven(step, *side.party);
}

/// Each engine is judged on the operands that it really had, so that errors do not pile up. For the
/// comparison, an engine whose operands were not the first one's runs the step on those too.
void Results::judge_step(const Step& step, const std::vector<Side*>& sides) {
  const auto evaluation_for = [&](const Side& side) -> Evaluation {
    const auto tensors = collect<const HostTensor*>(
        step.operands, [&](Id id) { return id == Graph::none ? nullptr : side.seen(id).get(); });
    return {rules_.entries->at(step.op), step.options, {tensors, 0}};
  };
  const Side& first = *sides.front();
  std::vector<Side*> compared;
  std::vector<Listed> results;
  std::vector<Candidate> candidates;
  for (Side* side : sides) {
    Listed result = side->seen(step.result);
    const auto differs = [&](Id id) {
      return id != Graph::none && *side->seen(id) != *first.seen(id);
    };
    if (side != &first && std::ranges::any_of(step.operands, differs)) {
      note(step, *side, assess(evaluation_for(*side), {side->candidate(result.get(), step)})[0]);
      result = side->party->active ? rerun(step, *side->party, first) : nullptr;
    }
    if (!result) continue;
    compared.push_back(side);
    candidates.push_back(side->candidate(results.emplace_back(result).get(), step));
  }

  std::vector<Assessment> assessments = assess(evaluation_for(first), candidates);
  for (std::size_t i = 0; i < compared.size(); ++i) {
    if (results[i] == compared[i]->seen(step.result)) {
      note(step, *compared[i], assessments[i]);
    } else {
      compared[i]->party->blame(
          number_, assessments[i].finding,
          fmt::format("on the operands that {} had: ", first.party->runner->name()));
    }
    assessments[i].difference.op = step.op;
    tally_.largest_difference.keep_larger(assessments[i].difference);
  }

  const auto tolerance = rules_.tolerances.find(rules_.tolerances.contains(step.op) ? step.op : "");
  for (std::size_t i = 1; tolerance != rules_.tolerances.end() && i < compared.size(); ++i) {
    if (!compared[0]->party->active || !compared[i]->party->active) continue;
    // The one that is further from the truth gets the blame.
    const bool first_is_worse = assessments[0].furthest > assessments[i].furthest;
    const auto [worse, better] = first_is_worse ? std::array{0UL, i} : std::array{i, 0UL};
    compared[worse]->party->blame(
        number_, compare_with_rival(*results[worse], *results[better],
                                    compared[better]->party->runner->name(), tolerance->second));
  }
}

Listed Results::rerun(const Step& step, Party& party, const Side& first) const {
  // No narrow format holds all the values of another.
  const FloatFormat storage = party.trace.promises.storage();
  if (storage != FloatFormat::float32 && storage != first.party->trace.promises.storage())
    return nullptr;
  const Case single = case_.step_alone(step, [&](Id id) {
    return Input{"", first.seen(id)->spec(), first.seen(id)};
  });
  return party.run_alone(single, number_, "on another engine's operands: ");
}

void Results::note(const Step& step, Side& side, const Assessment& assessment) {
  Party& party = *side.party;
  side.answer_for(number_, step.result, assessment);
  EngineTally& tally = *party.tally;
  ++tally.checks;
  if (!assessment.finding) tally.accuracy[step.op].keep_larger(assessment.accuracy);
  const auto& steps = party.trace.steps;
  party.verdict->measures[party.runner->name()].push_back(
      {number_,
       step.op,
       assessment.accuracy.error,
       steps[number_].memory.stats.peak_bytes - steps[number_ - 1].memory.stats.live.bytes,
       {},
       rules_.entries->at(step.op).revision});
  if (case_.is_network) {
    const StepTrace& ran = steps[number_];
    party.verdict->layers.push_back(
        {.step = number_,
         .op = step.op,
         .engine = party.runner->name(),
         .paths = collect<std::string>(ran.paths, &PathCounts::value_type::first),
         .milliseconds = std::round(ran.seconds * 1e6) / 1e3,
         .share = assessment.error.share});
  }
  side.latest = assessment;
  side.latest.error.op = step.op;
  side.latest.weak |= gave_no_numbers(step, party);
  if (side.latest.weak) {
    ++tally.weak_checks;
    return;
  }
  cover(step, party);
  tally.worst_error.keep_larger(side.latest.error);
}

void Results::prove(const Step& step, const std::vector<Side*>& sides) {
  std::vector<Side*> open = sides;
  std::erase_if(open, [&](const Side* side) {
    return !side->party->active || prover_.needs_no_probe(step, *side->party, side->latest);
  });
  if (open.empty()) return;
  const std::vector<Party*> proved = prover_.prove(step, collect<Party*>(open, &Side::party));
  for (const Side* side : open) {
    // A probe has plain values, and so says nothing of those that an engine makes no promise on.
    if (std::ranges::count(proved, side->party) == 0 ||
        (side->latest.weak && side->latest.unpromised) || gave_no_numbers(step, *side->party)) {
      leave_unproven(step, *side->party);
    } else if (side->latest.weak) {
      cover(step, *side->party);
    }
  }
}

bool Results::gave_no_numbers(const Step& step, const Party& party) const {
  // A case file, or an answer that came with a model, asks for special values on purpose.
  return case_.is_network && (!step.source || step.source->is_result) &&
         !case_.expect.answers.contains(step.name) &&
         lacks_numbers(*party.trace.values[step.result]);
}

void Results::cover(const Step& step, const Party& party) const {
  ++party.tally->ops[step.op];
  add_counts(party.tally->paths, party.trace.steps[number_].paths);
  count_edges(case_.graph.specs_of(step.operands), case_.graph.spec_of(step.result),
              party.trace.thresholds, party.tally->edges);
}

void Results::leave_unproven(const Step& step, const Party& party) const {
  std::vector<UnprovenStep>& steps = party.verdict->unproven;
  if (steps.empty() || steps.back().step != number_) steps.push_back({number_, step.op});
  steps.back().engines.push_back(party.runner->name());
  steps.back().lacks_numbers |= gave_no_numbers(step, party);
}

void Results::judge_answer(Id value) {
  const auto answer = case_.expect.answers.find(case_.graph.name_of(value));
  if (answer == case_.expect.answers.end()) return;
  for (Side* side : active()) {
    const bool has_erred = side->party->verdict->of_engine(side->party->runner->name()) != nullptr;
    if (!side->seen(value) || side->doubtful.contains(value) || has_erred) continue;
    const std::optional<Finding> miss = compare_with_answer(*side->seen(value), answer->second);
    const std::optional<Finding> traced =
        miss && miss->kind == Fault::value && !case_.hides_values()
            ? trace_miss(case_.graph, side->party->trace, *rules_.entries, value, answer->second)
            : std::nullopt;
    side->party->blame(traced ? static_cast<int>(traced->step) : number_, traced ? traced : miss);
  }
}

}  // namespace lockstep::fuzz
