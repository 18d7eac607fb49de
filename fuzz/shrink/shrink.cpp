#include "fuzz/shrink/shrink.h"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Create.h>
#include <rapidcheck/shrinkable/Operations.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "fuzz/judge/judge.h"
#include "fuzz/shrink/edits.h"
#include "fuzz/shrink/shrinkable.h"

namespace lockstep::fuzz {
namespace {

double weight_of(const Value& value) {
  if (value.is<double>()) {
    const double size = std::abs(value.as_number());
    return 1 + (size < 1e10 ? size : 1e10) + (value.as_number() < 0 ? 0.5 : 0);
  }
  double weight = 1;
  if (value.is<List>()) {
    for (const Value& item : value.as_list()) weight += weight_of(item);
  }
  return weight;
}

double weight_of(const Input& input) {
  if (const auto* fill = std::get_if<Fill>(&input.source)) return fill->value == 1 ? 0 : 1;
  if (const auto* ramp = std::get_if<Ramp>(&input.source)) return *ramp == Ramp{} ? 2 : 3;
  const auto elements = static_cast<double>(input.spec.shape.elements());
  // A short list is easier to read than a seed; a long one is not.
  if (const auto* random = std::get_if<Random>(&input.source)) {
    return std::min(2 * elements, 32.0) + (random->seed == 1 ? 5 : 6);
  }
  const auto& listed = std::get<HostTensor>(input.source);
  double weight = 4 + (elements > 32 ? elements : 0);
  for (std::int64_t i = 0; i < listed.elements(); ++i) {
    const double value = listed.at(i);
    weight += value == 1 ? 0 : value == std::round(value) ? 1 : 2;
  }
  return weight;
}

/// Compared in order. Each shrink lowers it, so shrinking ends.
std::array<double, 4> complexity(const Case& program) {
  std::array<double, 4> measure{static_cast<double>(program.steps.size())};
  auto& [steps, sizes, options, values] = measure;
  for (const Input& input : program.inputs) {
    for (const std::int64_t size : input.spec.shape) sizes += 1 + static_cast<double>(size);
    options += input.spec.dtype == DType::float32 ? 0 : 1;
    values += weight_of(input);
  }
  options += static_cast<double>(program.config.end() - program.config.begin());
  for (const Step& step : program.steps) {
    for (const std::string& name : step.in) options += name.empty() ? 1 : 2;
    for (const auto& [name, value] : step.attributes) options += weight_of(value);
  }
  return measure;
}

/// Drops what an edit has left without a purpose, and says whether the case is sound.
bool tidy(Case& program, const OpTable& ops) {
  std::set<std::string> used;
  for (const Step& step : program.steps) used.insert(step.in.begin(), step.in.end());
  const auto unused = [&](const Input& input) { return !used.contains(input.name); };
  if (program.steps.empty()) {
    program.inputs.resize(std::min<std::size_t>(program.inputs.size(), 1));
  } else {
    std::erase_if(program.inputs, unused);
  }
  try {
    for (const Input& input : program.inputs) input.validate();
    const bool invalid = Analysis(program, ops).invalid_step != 0;
    const bool may_be_invalid = std::exchange(program.expect_error, invalid);
    return !program.inputs.empty() && (!invalid || may_be_invalid);
  } catch (const InvalidArgument&) {
    return false;
  }
}

rc::Seq<Case> shrinks_of(const Subject& subject) {
  using Edit = Cases (*)(const Subject&);
  const std::vector<Edit> edits{fewer_steps,    fewer_options,  smaller_sizes,     fewer_axes,
                                plainer_dtypes, simpler_values, smaller_size_pairs};
  return rc::seq::mapcat(rc::seq::fromContainer(edits), [subject](Edit edit) {
    const auto limit = complexity(subject.program);
    Cases cases = edit(subject);
    std::erase_if(cases, [&](Case& edited) {
      return !tidy(edited, subject.ops) || complexity(edited) >= limit;
    });
    return rc::seq::fromContainer(std::move(cases));
  });
}

Case without_expectations(const Case& program) {
  return {program.name,  program.note, program.config,      program.inputs,
          program.steps, {},           program.expect_error};
}

/// One step, with fresh values for its computed operands. For a whole network, this one try saves
/// thousands that would each copy all its weights.
Case step_alone(const Case& program, std::int64_t number, const OpTable& ops) {
  const Analysis analysis(program, ops);
  Case alone{program.name, program.note, program.config, {}, {program.steps.at(number - 1)}};
  for (const std::string& name : alone.steps[0].in) {
    if (name.empty() || std::ranges::count(alone.inputs, name, &Input::name) > 0) continue;
    const auto given = std::ranges::find(program.inputs, name, &Input::name);
    alone.inputs.push_back(given != program.inputs.end()
                               ? *given
                               : Input{name, analysis.specs.at(name), Random{1, -9, 9}});
  }
  return alone;
}

/// Only what one known answer depends on, which leaves that answer as true as it was.
Case sliced_for(const Case& program, const KnownAnswer& answer) {
  Case slice{program.name, program.note, program.config, program.inputs, {}, {answer}};
  std::set<std::string> needed{answer.name};
  for (std::size_t i = program.steps.size(); i-- > 0;) {
    const Step& step = program.steps[i];
    if (!step.computes() || !needed.contains(step.out)) continue;
    needed.insert(step.in.begin(), step.in.end());
    slice.steps.insert(slice.steps.begin(), step);
  }
  std::erase_if(slice.inputs, [&](const Input& input) { return !needed.contains(input.name); });
  return slice;
}

}  // namespace

rc::Shrinkable<Case> shrinkable_case(Case program, const OpTable& ops,
                                     const References& references) {
  return rc::shrinkable::shrinkRecur(std::move(program), [&ops, &references](const Case& current) {
    return shrinks_of({current, ops, references});
  });
}

Shrunk shrink(const Check& check, const Case& program, const Finding& finding,
              const ShrinkOptions& options) {
  const auto deadline = std::chrono::steady_clock::now() + options.time_limit;
  Shrunk smallest{program, finding};
  const auto has_same_fault = [&](const Case& candidate) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    const Verdict verdict = check(candidate);
    const Finding* found = verdict.of_engine(finding.engine);
    if (found == nullptr || found->kind != finding.kind) return false;
    const std::optional<Finding> blamed =
        found->same_fault(finding) ? *found : confirm(check, candidate, *found);
    if (!blamed || !blamed->same_fault(finding)) return false;
    smallest = {candidate, *blamed};
    return true;
  };
  const bool may_stand_alone =
      finding.step > 0 && program.steps.size() > 1 && !program.expect_error;
  if ((may_stand_alone && has_same_fault(step_alone(program, finding.step, *options.ops))) ||
      has_same_fault(without_expectations(program))) {
    rc::shrinkable::findLocalMin(
        shrinkable_case(smallest.program, *options.ops, *options.references), has_same_fault);
    return smallest;
  }
  // The fault is against what the case expects, and that holds only for its own shapes and values.
  for (const KnownAnswer& answer : program.expect) {
    if (has_same_fault(sliced_for(program, answer))) break;
  }
  for (const auto& [key, value] : program.config) {
    Case plainer = smallest.program;
    plainer.config.erase(key);
    if (!program.expect.empty()) has_same_fault(plainer);
  }
  return smallest;
}

}  // namespace lockstep::fuzz
