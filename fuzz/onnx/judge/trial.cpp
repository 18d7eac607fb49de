#include "fuzz/onnx/judge/trial.h"

#include <numeric>

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

using Reason = Refusal::Reason;

/// A script has its inputs in it.
constexpr std::int64_t most_bytes_in_a_script = 1 << 16;

std::string objection(const Specimen& specimen, const ModelSupport& support) {
  const std::int64_t opset = specimen.definition().opset;
  if (opset < support.opsets[0] || opset > support.opsets[1])
    return fmt::format("it lacks opset {}", opset);
  for (const auto& [name, node] : specimen.transcript().sources) {
    if (!support.has_op(node.op)) return "it lacks " + node.op;
  }
  return "";
}

}  // namespace

const Hearing::Seen* Hearing::first_wrong() const {
  const auto found = std::ranges::find_if(
      seen, [](const Seen& each) { return each.assessment.finding.has_value(); });
  return found == seen.end() ? nullptr : &*found;
}

Trial::Trial(const Case& given, const Specimen& model, Runner& on, const Observer& observer)
    : test_case(given),
      specimen(model),
      runner(on),
      engine(*on.whole_models()),
      observer_(observer),
      terms_{on.describe(given.settings).promises, engine.support().rtol} {}

Hearing Trial::run(ModelCall call, bool optimises) const {
  if (const std::string lack = objection(specimen, engine.support()); !lack.empty())
    return {Refusal{Reason::unsupported, lack}};
  call.optimises = optimises;
  observer_(&runner, 0);
  const ModelReply reply = engine.run(call);
  observer_(nullptr, 0);
  Hearing hearing{reply.refusal};
  for (std::size_t i = 0; i < reply.outputs.size() && !reply.refusal; ++i) {
    const RawTensor& got = reply.outputs[i];
    try {
      require(got.type == call.outputs[i].type, "got {}, wanted {}", printable(got.type),
              call.outputs[i].type);
      hearing.values[got.name] = tensor_from(got);
    } catch (const InvalidArgument& error) {
      hearing.seen.push_back({got.name, {Finding{Fault::shape, error.what()}}});
    }
  }
  // It may well have read the model in the way by which that is invalid.
  if (hearing.refusal && hearing.refusal->reason != Reason::crash && specimen.may_be_invalid())
    hearing.refusal = {Reason::unsupported, "by one reading of ONNX, the model is invalid"};
  return hearing;
}

std::vector<Hearing::Seen> Trial::judged(const Hearing& hearing, const Transcript& model,
                                         bool by_regions) const {
  std::vector<Hearing::Seen> seen;
  carry_ranges(model, terms_, [&](const ModelValue& value, const Ranges& allowed) -> Listed {
    const auto had = hearing.values.find(value.name);
    if (had == hearing.values.end()) return nullptr;
    const auto& finding =
        seen.emplace_back(Hearing::Seen{value.name, assess_within(allowed, *had->second)})
            .assessment.finding;
    return by_regions && (!finding || finding->kind == Fault::value) ? had->second : nullptr;
  });
  return seen;
}

void Trial::judge(Hearing& hearing, std::vector<Hearing::Seen> by_first_reading,
                  bool by_regions) const {
  Hearing best{.seen = std::move(by_first_reading)};
  for (std::size_t i = 0; !best.is_right() && i < specimen.other_readings().size(); ++i) {
    const auto& reading = specimen.other_readings()[i].transcript;
    if (!reading) continue;
    if (Hearing other{.seen = judged(hearing, *reading, by_regions)}; other.is_right())
      best = std::move(other);
  }
  std::ranges::move(best.seen, std::back_inserter(hearing.seen));
}

Hearing Trial::as_a_whole(bool optimises) const {
  const Names outputs = specimen.outputs();
  std::vector<std::pair<std::string, Ranges>> allowed;
  const Definedness definedness = carry_ranges(specimen.transcript(), terms_,
                                               [&](const ModelValue& value, const Ranges& ranges) {
                                                 if (std::ranges::count(outputs, value.name) > 0)
                                                   allowed.emplace_back(value.name, ranges);
                                                 return nullptr;
                                               });
  if (definedness != Definedness::defined)
    return {Refusal{Reason::unsupported, "ONNX may leave a result of the model undefined"}};
  Hearing hearing = run(specimen.call(), optimises);
  std::vector<Hearing::Seen> seen;
  for (const auto& [name, ranges] : allowed) {
    if (hearing.values.contains(name))
      seen.push_back({name, assess_within(ranges, *hearing.values[name])});
  }
  judge(hearing, std::move(seen), false);
  return hearing;
}

Hearing Trial::only_run(const Names& exposed, bool optimises) const {
  return run(specimen.call(exposed), optimises);
}

Hearing Trial::by_regions(const Names& exposed, bool optimises) const {
  Hearing hearing = only_run(exposed, optimises);
  if (!hearing.refusal) judge(hearing, judged(hearing, specimen.transcript(), true), true);
  return hearing;
}

std::optional<Finding> Trial::finding_in(const Hearing& hearing) const {
  if (const Hearing::Seen* wrong = hearing.first_wrong()) return wrong->assessment.finding;
  if (!hearing.refusal || hearing.refusal->is_a_skip()) return std::nullopt;
  const auto& [reason, message] = *hearing.refusal;
  return Finding{reason == Reason::crash ? Fault::crash : Fault::error, message};
}

Finding Trial::blamed(Finding finding, const std::vector<std::size_t>& culprits) const {
  const auto& nodes = specimen.nodes();
  finding.engine = runner.name();
  finding.nodes = collect<std::string>(culprits, [&](std::size_t at) { return nodes[at].name; });
  finding.op =
      join(collect<std::string>(culprits, [&](std::size_t at) { return nodes[at].op; }), "+");
  finding.step = static_cast<std::int64_t>(culprits.back()) + 1;
  finding.node = finding.nodes.back();
  return finding;
}

void note_passed(const Trial& trial, const Hearing::Seen& seen, Verdict& verdict,
                 EngineTally& tally) {
  const Assessment& assessment = seen.assessment;
  ++tally.checks;
  tally.weak_checks += assessment.weak ? 1 : 0;
  const std::optional<std::size_t> maker = trial.specimen.maker_of(seen.name);
  if (!maker) return;
  const std::string& op = trial.specimen.nodes()[*maker].op;
  Extreme error = assessment.error;
  error.op = op;
  tally.worst_error.keep_larger(error);
  std::vector<StepMeasure>& measures = verdict.measures[trial.runner.name()];
  const auto step = static_cast<std::int64_t>(*maker) + 1;
  auto place = std::ranges::lower_bound(measures, step, {}, &StepMeasure::step);
  if (place == measures.end() || place->step != step) place = measures.insert(place, {step, op});
  place->error.keep_larger(assessment.accuracy.error);
}

void leave_unproven(const Trial& trial, const Hearing& hearing, const std::string& value,
                    Verdict& verdict) {
  const std::optional<std::size_t> maker = trial.specimen.maker_of(value);
  if (!maker) return;
  const lowering::Node& node = trial.specimen.nodes()[*maker];
  const bool is_empty = trial.test_case.is_network && lacks_numbers(*hearing.values.at(value));
  verdict.unproven.push_back(
      {static_cast<std::int64_t>(*maker) + 1, node.op, {trial.runner.name()}, is_empty, node.name});
}

void judge_small_model(const Trial& trial, Verdict& verdict, EngineTally& tally) {
  Hearing hearing = trial.as_a_whole();
  for (Hearing::Seen& seen : hearing.seen) {
    const auto answer = trial.test_case.expect.answers.find(seen.name);
    if (!seen.assessment.finding && answer != trial.test_case.expect.answers.end())
      seen.assessment.finding = compare_with_answer(*hearing.values.at(seen.name), answer->second);
  }
  const std::optional<Finding> found = trial.finding_in(hearing);
  if (!found) {
    if (hearing.refusal) verdict.reason = trial.runner.name() + ": " + hearing.refusal->message;
    for (const Hearing::Seen& seen : hearing.seen) {
      note_passed(trial, seen, verdict, tally);
      if (seen.assessment.weak) leave_unproven(trial, hearing, seen.name, verdict);
    }
    if (hearing.refusal ||
        std::ranges::all_of(hearing.seen, [](const auto& seen) { return seen.assessment.weak; }))
      return;
    for (const lowering::Node& node : trial.specimen.nodes()) ++tally.ops[node.op];
    return;
  }

  std::vector<std::size_t> all(trial.specimen.nodes().size());
  std::iota(all.begin(), all.end(), 0);
  Finding& finding = verdict.findings.emplace_back(trial.blamed(*found, all));
  if (trial.test_case.has_nodes()) finding.paths = traits_of(trial.test_case, trial.specimen);
  if (trial.engine.support().optimiser)
    finding.needs_optimiser = trial.as_a_whole(false).is_right();
  if (finding.needs_optimiser == true) finding.paths.emplace_back("optimiser");

  const ModelCall call = trial.specimen.call();
  std::int64_t bytes = 0;
  for (const RawTensor& input : call.inputs) bytes += std::ssize(input.bytes);
  if (bytes > most_bytes_in_a_script || !trial.test_case.has_nodes()) return;
  const Hearing::Seen* wrong = hearing.first_wrong();
  finding.snippet = trial.engine.script(
      call,
      fmt::format("{}\n{}{}{}", printable(trial.runner.describe({}).device),
                  wrong == nullptr ? "" : printable(wrong->name) + ": ", printable(finding.message),
                  finding.needs_optimiser == true ? "\nIt is right without the optimiser." : ""));
}

}  // namespace lockstep::fuzz
