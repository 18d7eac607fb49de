#include "fuzz/judge/judge.h"

#include <algorithm>

#include "common/text.h"
#include "fuzz/case/analysis.h"
#include "fuzz/judge/edges.h"
#include "fuzz/judge/memory.h"
#include "fuzz/judge/party.h"

namespace lockstep::fuzz {
namespace {

using Reason = Refusal::Reason;

Fault fault_of(const Refusal& refusal) {
  return refusal.reason == Reason::crash ? Fault::crash : Fault::error;
}

bool same_values(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const auto* x, const auto* y) { return x == y || *x == *y; });
}

/// One case before the judge.
class Trial {
 public:
  Trial(const Case& program, const Rules& rules, Tally& tally, const Observer& observer)
      : program_(program),
        analysis_(program, *rules.ops),
        rules_(rules),
        tally_(tally),
        observer_(observer) {}

  Verdict run(const Runners& runners) {
    for (const auto& runner : runners) {
      parties_.push_back({runner.get(), &tally_.engines[runner->name()],
                          runner->run(program_, [&](int step) { observer_(runner.get(), step); })});
      parties_.back().tally->compiled_programs += parties_.back().trace.compiled_programs;
    }
    observer_(nullptr, 0);
    // The first engine never runs a step again, which spares an outside one, as it is slow.
    std::ranges::stable_partition(
        parties_, [](const Party& party) { return party.caveats.counting.has_value(); });
    // The engine that stores the least goes first, since the others can hold its operands exactly.
    std::ranges::stable_partition(
        parties_, [](const Party& party) { return party.trace.promises.half_storage; });

    for (Party& party : parties_) judge_readability(party);
    for (number_ = 0; number_ <= last_step() && !active().empty(); ++number_) judge_step();
    number_ = analysis_.invalid_step != 0 ? analysis_.invalid_step : last_step();
    for (Party& party : parties_) judge_ending(party);
    return std::move(verdict_);
  }

 private:
  int last_step() const { return static_cast<int>(program_.steps.size()); }
  const Step& step() const { return program_.steps.at(number_ - 1); }
  std::string op_name() const { return number_ == 0 ? "input" : step().op; }

  std::vector<Party*> active() {
    std::vector<Party*> going;
    for (Party& party : parties_) {
      if (party.active) going.push_back(&party);
    }
    return going;
  }

  void blame(Party& party, Fault kind, const std::string& message) {
    blame(party, Complaint{kind, message});
  }

  void blame(Party& party, const std::optional<Complaint>& complaint,
             const std::string& context = "") {
    if (!complaint) return;
    party.active = false;
    if (verdict_.of_engine(party.runner->name()) != nullptr) return;
    Finding finding{party.runner->name(),
                    number_,
                    op_name(),
                    complaint->kind,
                    context + complaint->message,
                    complaint->pattern,
                    {},
                    complaint->heat_map};
    if (number_ < std::ssize(party.trace.steps)) {
      for (const auto& [path, count] : party.trace.steps[number_].paths)
        finding.paths.push_back(path);
    }
    finding.snippet = party.code_showing(number_);
    verdict_.findings.push_back(std::move(finding));
  }

  /// An engine whose tensors could not be read back has no values to judge.
  void judge_readability(Party& party) {
    const std::optional<Refusal>& failure = party.trace.ending.refusal;
    const std::optional<Refusal>& last = party.trace.steps.back().refusal;
    number_ = static_cast<int>(party.trace.steps.size()) - 1;
    if (!failure) return;
    if (last && (last->reason == Reason::failure || last->reason == Reason::crash))
      blame(party, fault_of(*last), last->message);
    blame(party, fault_of(*failure), "reading the results: " + failure->message);
  }

  void judge_step() {
    for (Party* party : active()) judge_refusal(*party);
    if (active().empty()) return;
    if (number_ == 0) {
      for (const Input& input : program_.inputs) judge_input(input);
    } else if (step().computes()) {
      judge_result();
      judge_answers(step().out);
      implied_ += {1, analysis_.specs.at(step().out).bytes()};
    } else if (step().is_dispose()) {
      implied_ -= {1, analysis_.specs.at(step().in[0]).bytes()};
    } else {
      for (Party* party : active()) judge_read(*party);
    }
    for (Party* party : active())
      judge_memory(*party, party->trace.steps[number_].memory, implied_);
  }

  std::int64_t largest_tensor() const {
    std::int64_t largest = 0;
    const auto consider = [&](const std::string& name) {
      const auto found = analysis_.specs.find(name);
      if (found != analysis_.specs.end())
        largest = std::max(largest, found->second.shape.elements());
    };
    if (number_ == 0) {
      for (const Input& input : program_.inputs) consider(input.name);
    } else {
      std::ranges::for_each(step().in, consider);
      consider(step().out);
    }
    return largest;
  }

  void judge_refusal(Party& party) {
    const StepTrace& record = party.trace.steps.at(number_);
    const bool invalid = number_ > 0 && number_ == analysis_.invalid_step;
    if (!record.refusal) {
      if (invalid) blame(party, Fault::error, "accepted an invalid step: " + analysis_.broken_rule);
      return;
    }
    const auto& [reason, message] = *record.refusal;
    const bool excused =
        reason == Reason::unsupported ||
        (reason == Reason::limit && largest_tensor() > party.trace.promises.elements);
    if (excused) {
      verdict_.skipped = party.runner->name() + ": " + message;
    } else if (reason != Reason::invalid || !invalid || !program_.expect_error) {
      blame(party, Fault::error, message);
    }
    if (number_ > 0) judge_memory(party, record.memory, implied_);
    party.active = false;
  }

  void judge_input(const Input& input) {
    const HostTensor values = input.values();
    for (Party* party : active()) {
      const HostTensor& stored = party->trace.tensors.at(input.name);
      if (stored == values) continue;
      blame(*party,
            assess(identity_reference(), {}, {&values}, {party->candidate(stored)})[0].complaint,
            quote(input.name) + ": ");
    }
    judge_answers(input.name);
    implied_ += {1, input.spec.bytes()};
  }

  void judge_read(Party& party) {
    const HostTensor& later = party.trace.tensors.at(step().in[0]);
    const HostTensor& read = party.trace.steps[number_].read.value();
    blame(party, assess(identity_reference(), {}, {&later}, {{&read, false}})[0].complaint,
          "two reads of one tensor disagree: ");
  }

  /// Each engine is judged on the operands that it really had, so that errors do not pile up. For
  /// the comparison, an engine whose operands were not the first one's runs the step on those too.
  void judge_result() {
    const Op& op = rules_.ops->at(step().op);
    const std::any options = op.parse(step().attributes);
    const Reference& reference = rules_.references->at(op.name);
    const std::vector<Party*> going = active();
    const Tensors shared = going[0]->operands_of(step());

    std::vector<Party*> compared;
    std::vector<Candidate> candidates;
    std::vector<Trace> reruns(going.size());
    for (std::size_t i = 0; i < going.size(); ++i) {
      Party& party = *going[i];
      const Tensors own = party.operands_of(step());
      const HostTensor* result = &party.trace.tensors.at(step().out);
      if (!same_values(own, shared)) {
        record(party, assess(reference, options, own, {party.candidate(*result, step())})[0]);
        result = party.active ? rerun(party, shared, reruns[i]) : nullptr;
      }
      if (result == nullptr) continue;
      compared.push_back(&party);
      candidates.push_back(party.candidate(*result, step()));
    }

    std::vector<Assessment> assessments = assess(reference, options, shared, candidates);
    for (std::size_t i = 0; i < compared.size(); ++i) {
      if (candidates[i].result == &compared[i]->trace.tensors.at(step().out)) {
        record(*compared[i], assessments[i]);
      } else {
        blame(*compared[i], assessments[i].complaint,
              fmt::format("on the operands that {} had: ", going[0]->runner->name()));
      }
      assessments[i].difference.op = op.name;
      tally_.largest_difference.keep_larger(assessments[i].difference);
    }

    const Tolerance* tolerance = tolerance_for(op.name);
    for (std::size_t i = 1; tolerance != nullptr && i < compared.size(); ++i) {
      if (!compared[0]->active || !compared[i]->active) continue;
      // The one that is further from the truth gets the blame.
      const bool first_is_worse = assessments[0].error.share > assessments[i].error.share;
      const auto [worse, better] = first_is_worse ? std::array{0UL, i} : std::array{i, 0UL};
      blame(*compared[worse],
            compare_with_rival(*candidates[worse].result, *candidates[better].result,
                               compared[better]->runner->name(), *tolerance));
    }
  }

  const Tolerance* tolerance_for(const std::string& op) const {
    auto found = rules_.tolerances.find(op);
    if (found == rules_.tolerances.end()) found = rules_.tolerances.find("");
    return found == rules_.tolerances.end() ? nullptr : &found->second;
  }

  const HostTensor* rerun(Party& party, const Tensors& operands, Trace& trace) {
    Case single{.config = program_.config, .steps = {step()}};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const std::string& name = step().in[i];
      if (name.empty() || std::ranges::count(single.inputs, name, &Input::name) > 0) continue;
      single.inputs.push_back({name, operands[i]->spec(), *operands[i]});
    }
    trace = party.runner->run(single, [&](int) { observer_(party.runner, number_); });
    observer_(nullptr, number_);
    party.tally->compiled_programs += trace.compiled_programs;
    if (const auto result = trace.tensors.find(step().out); result != trace.tensors.end()) {
      return &result->second;
    }
    const auto& refusal =
        trace.steps.back().refusal ? trace.steps.back().refusal : trace.ending.refusal;
    if (refusal.value().reason != Reason::unsupported)
      blame(party, fault_of(*refusal), "on another engine's operands: " + refusal->message);
    return nullptr;
  }

  void record(Party& party, Assessment assessment) {
    blame(party, assessment.complaint);
    EngineTally& tally = *party.tally;
    ++tally.checks;
    if (assessment.unpromised) party.doubtful.insert(step().out);
    party.has_promised |= !assessment.unpromised || !assessment.weak;
    if (!assessment.complaint) tally.accuracy[step().op].keep_larger(assessment.accuracy);
    const auto& steps = party.trace.steps;
    verdict_.measures[party.runner->name()].push_back(
        {number_, step().op, assessment.accuracy.error,
         steps[number_].memory.stats.peak_bytes - steps[number_ - 1].memory.stats.live.bytes});
    if (assessment.weak) {
      ++tally.weak_checks;
      return;
    }
    ++tally.ops[step().op];
    add_counts(tally.paths, party.trace.steps[number_].paths);
    count_edges(analysis_.operands_of(step()), analysis_.specs.at(step().out),
                party.trace.thresholds, tally.edges);
    assessment.error.op = step().op;
    tally.worst_error.keep_larger(assessment.error);
  }

  void judge_answers(const std::string& name) {
    for (const KnownAnswer& answer : program_.expect) {
      if (answer.name != name) continue;
      for (Party* party : active()) {
        if (!party->doubtful.contains(name))
          blame(*party, compare_with_answer(party->trace.tensors.at(name), answer));
      }
    }
  }

  void judge_memory(Party& party, const MemorySample& now, const Usage& implied,
                    const std::string& context = "") {
    if (!party.answers_for_memory(number_)) return;
    ++party.tally->memory_checks;
    party.tally->peak_bytes = std::max(party.tally->peak_bytes, now.stats.peak_bytes);
    if (const auto complaint =
            memory_complaint(party.trace.before, now, implied, party.caveats.counting)) {
      blame(party, Fault::memory, context + *complaint);
    }
  }

  void judge_ending(Party& party) {
    const Trace& trace = party.trace;
    if (!party.doubtful.empty() && !party.has_promised)
      verdict_.skipped = party.runner->name() + ": it makes no promise on these values";
    if (party.caveats.counting && trace.steps.back().refusal) return;
    judge_memory(party, trace.ending.memory, {}, "after every tensor was read and released: ");
    const bool cut_short =
        trace.steps.back().refusal && std::ssize(trace.steps) != analysis_.invalid_step + 1;
    if (cut_short || trace.steps.front().refusal) return;
    if (program_.expect_error && analysis_.invalid_step == 0) {
      blame(party, Fault::error, "the case expects an error, but every step was accepted");
    }

    const Usage change =
        trace.steps.back().memory.stats.tensors - trace.steps.front().memory.stats.tensors;
    const Counting counts = party.caveats.counting.value_or(Counting{true, true});
    const Usage wanted{
        counts.tensors ? program_.expect_tensors.value_or(change.count) : change.count,
        counts.bytes && counts.views ? program_.expect_bytes.value_or(change.bytes) : change.bytes};
    if (change != wanted) {
      blame(
          party, Fault::memory,
          fmt::format("the steps left {} tensors of {} bytes, but the case expects {} of {} bytes",
                      change.count, change.bytes, wanted.count, wanted.bytes));
    }

    const auto paths = program_.expect_paths.find(party.runner->name());
    if (paths == program_.expect_paths.end()) return;
    for (const std::string& path : paths->second) {
      const auto took = [&](const StepTrace& record) { return record.paths.contains(path); };
      if (std::ranges::none_of(trace.steps, took)) {
        blame(party, Fault::error, "no step took the expected path " + quote(path));
      }
    }
  }

  const Case& program_;
  Analysis analysis_;
  const Rules& rules_;
  Tally& tally_;
  const Observer& observer_;
  std::vector<Party> parties_;
  /// The step being judged, and the tensors that are live after it.
  int number_ = 0;
  Usage implied_;
  Verdict verdict_;
};

}  // namespace

Verdict Judge::check(const Case& program, Tally& tally, const Observer& observer) const {
  Verdict verdict = Trial(program, rules_, tally, observer).run(runners_);
  ++(!verdict.findings.empty() ? tally.failed : verdict.passed() ? tally.passed : tally.skipped);
  if (verdict.findings.empty() && !verdict.passed()) {
    // Up to its first shape, so that like reasons add up.
    ++tally.skips[verdict.skipped.substr(0, verdict.skipped.find_first_of("[("))];
  }
  tally.steps += std::ssize(program.steps);
  return verdict;
}

}  // namespace lockstep::fuzz
