#include "fuzz/judge/prover.h"

#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/judge/diagnosis.h"
#include "fuzz/ops/probes.h"

namespace lockstep::fuzz {
namespace {

/// A little beyond this, what TF32 does to a sum of random terms fits within its bound.
constexpr std::int64_t long_sum = 64;
/// A probe with few results may need other values before one of them shows anything.
constexpr std::uint64_t seeds = 4;

/// An activation gives these whatever the sum was.
bool is_saturated(float value) { return value == 0 || std::abs(value) == 1 || value == 6; }

std::string call_of(const Graph& graph, const Step& step) {
  std::string call = step.op + compact_json(step.attributes);
  for (const auto& operand : graph.specs_of(step.operands))
    call += operand ? to_string(*operand) : ",";
  return call;
}

}  // namespace

std::int64_t Prover::longest_sum(const Step& step) const {
  const OpEntry& entry = entries_.at(step.op);
  if (entry.summands == Summands::none || case_.graph.spec_of(step.result).dtype != DType::float32)
    return 0;
  const OperandSpecs operands = case_.graph.specs_of(step.operands);
  return entry.longest_sum ? entry.longest_sum(operands, step.options)
                           : entry.terms(operands, step.options);
}

bool Prover::needs_no_probe(const Step& step, const Party& party,
                            const Assessment& assessment) const {
  const bool adds_in_floats =
      party.trace.promises.arithmetic_of(step.op).accumulator == FloatFormat::float32;
  return !assessment.weak &&
         (assessment.is_exact || longest_sum(step) < (adds_in_floats ? long_sum : 2));
}

std::vector<Party*> Prover::run(const Step& step, bool is_repeat, std::string_view values,
                                const std::vector<Listed>& operands,
                                const std::vector<Party*>& parties) const {
  const int number = case_.graph.maker_of(step.result);
  Case single{.settings = case_.settings, .graph = Graph(case_.graph.ops())};
  single.graph.add_step(
      {step.op,
       collect<Id>(
           operands,
           [&](const Listed& operand) {
             return operand ? single.graph.add_input({"", operand->spec(), operand}) : Graph::none;
           }),
       step.attributes});
  if (is_repeat) {
    const Step& first = single.graph.steps().front();
    single.graph.add_step({first.op, first.operands, first.attributes});
  }

  const std::string context = fmt::format("probed with {}", values);
  std::vector<Party*> showing_nothing;
  std::vector<std::pair<Party*, Listed>> results;
  std::vector<Candidate> candidates;
  for (Party* party : parties) {
    ++party->tally->probes;
    if (const Listed result = party->run_alone(single, number, context + ": ")) {
      candidates.push_back(
          {results.emplace_back(party, result).second.get(), {party->trace.promises, step.op}});
    } else if (party->active) {
      showing_nothing.push_back(party);
    }
  }
  const Evaluation probe(entries_.at(step.op), step.options,
                         {collect<const HostTensor*>(operands, &Listed::get), 0});
  const std::vector<Assessment> assessments = assess(probe, candidates);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [party, result] = results[i];
    if (const std::optional<Finding>& finding = assessments[i].finding) {
      const std::string cause = finding->kind == Fault::value
                                    ? diagnose(probe, *result, candidates[i].obligation.arithmetic)
                                    : "";
      party->blame(number, finding,
                   fmt::format("{}{}{}: ", cause, cause.empty() ? "" : "; ", context));
    } else if (assessments[i].weak || std::ranges::all_of(result->values<float>(), is_saturated)) {
      showing_nothing.push_back(party);
    }
  }
  return showing_nothing;
}

std::vector<Party*> Prover::prove(const Step& step, std::vector<Party*> parties) {
  const std::int64_t terms = longest_sum(step);
  if (terms == 0) return {};
  // Engines specialise a call that comes again, so its probes come twice too.
  std::string call = call_of(case_.graph, step);
  const bool is_repeat = !calls_.insert(call).second;
  if (is_repeat) call += " again";
  const auto formats_of = [&](const Party* party) {
    const Arithmetic all = party->trace.promises.arithmetic_of(step.op);
    const FloatFormat storage = party->trace.promises.storage();
    return Arithmetic{
        significant_bits(storage) < significant_bits(all.operands) ? storage : all.operands,
        all.accumulator, all.results};
  };
  for (const Party* leader : parties) {
    // Those with its formats share its probes, and one sweep of the reference.
    std::vector<Party*> group = parties;
    std::erase_if(group, [&](const Party* party) {
      return formats_of(party) != formats_of(leader) || is_proved_.contains({party, call});
    });
    if (group.empty()) continue;
    const std::vector<Probe> probes =
        probes_for(entries_.at(step.op).summands, case_.graph.specs_of(step.operands), terms,
                   formats_of(leader));
    for (const Party* party : group) is_proved_[{party, call}] = !probes.empty();
    for (const Probe& probe : probes) {
      std::erase_if(group, [](const Party* party) { return !party->active; });
      std::vector<Party*> open = group;
      for (std::uint64_t seed = 0; seed < seeds && !open.empty(); ++seed)
        open =
            run(step, is_repeat, probe.values, leader->runner->as_held(probe.operands(seed)), open);
      // A line of one element has no sum for a fault to hide in, though its result may be constant.
      for (const Party* party : open) is_proved_[{party, call}] &= terms == 1;
    }
  }
  std::erase_if(parties, [&](const Party* party) {
    return !party->active || !is_proved_[{party, call}];
  });
  return parties;
}

}  // namespace lockstep::fuzz
