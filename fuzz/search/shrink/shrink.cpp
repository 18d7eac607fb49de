#include "fuzz/search/shrink/shrink.h"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Create.h>

#include "common/base/split_mix.h"
#include "common/formats/graph_json.h"
#include "fuzz/judge/judge.h"
#include "fuzz/judge/losses.h"
#include "fuzz/ops/truth.h"
#include "fuzz/search/model_tools.h"
#include "fuzz/search/shrink/edits.h"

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
  if (const auto* ramp = std::get_if<Ramp>(&input.source))
    return ramp->start == 1 && ramp->step == 1 ? 2 : 3;
  const auto elements = static_cast<double>(input.spec.shape.elements());
  // A short list is easier to read than a seed; a long one is not.
  if (const auto* random = std::get_if<Random>(&input.source)) {
    return std::min(2 * elements, 32.0) + (random->seed == 1 ? 5 : 6);
  }
  const auto& listed = *std::get<Listed>(input.source);
  if (elements > most_edited) return 4 + 3 * elements;
  double weight = 4 + (elements > 32 ? elements : 0);
  for (std::int64_t i = 0; i < listed.elements(); ++i) {
    const double value = listed.at(i);
    weight += value == 1 ? 0 : value == std::round(value) ? 1 : 2;
  }
  return weight;
}

/// Compared in order. Each shrink lowers it, so shrinking ends.
std::array<double, 4> complexity(const Draft& draft) {
  std::array<double, 4> measure{static_cast<double>(draft.steps.size())};
  auto& [steps, sizes, options, values] = measure;
  for (const Input& input : draft.inputs) {
    for (const std::int64_t size : input.spec.shape) sizes += 1 + static_cast<double>(size);
    options += (input.spec.dtype == DType::float32 ? 0 : 1) + (input.is_constant ? 1 : 0);
    values += weight_of(input);
  }
  options += static_cast<double>(draft.settings.end() - draft.settings.begin());
  for (const Step& step : draft.steps) {
    for (const Id operand : step.operands) options += operand == Graph::none ? 1 : 2;
    for (const auto& [name, value] : step.attributes) options += weight_of(value);
  }
  return measure;
}

/// An edit may leave inputs without a purpose.
void drop_unused_inputs(Draft& draft) {
  if (draft.steps.empty()) return draft.inputs.resize(1);
  std::erase_if(draft.inputs, [used = used_values(draft)](const Input& input) {
    return !used.contains(input.id);
  });
}

rc::Seq<Case> shrinks_of(const Case& current, const OpEntries& entries) {
  const auto base = std::make_shared<const Case>(current);
  const auto draft = std::make_shared<const Draft>(
      Draft{base->settings, base->graph.inputs(), base->graph.steps(), &base->graph, &entries});
  const auto applied = [base, draft,
                        limit = complexity(*draft)](const Edit& edit) -> rc::Maybe<Case> {
    Draft copy = *draft;
    edit(copy);
    drop_unused_inputs(copy);
    if (complexity(copy) >= limit) return rc::Nothing;
    auto edited = sound_case(*base, std::move(copy.inputs), std::move(copy.steps), *copy.entries);
    if (!edited) return rc::Nothing;
    edited->settings = copy.settings;
    return std::move(*edited);
  };
  const std::vector kinds{bold_cuts,  fewer_steps,    fewer_options,  smaller_sizes,
                          fewer_axes, plainer_dtypes, simpler_values, smaller_size_pairs};
  return rc::seq::mapcat(rc::seq::fromContainer(kinds), [=](auto* edits_of) {
    return rc::seq::mapMaybe(rc::seq::fromContainer(edits_of(*draft)), applied);
  });
}

/// Some steps, with fresh values for their computed operands. For a whole network, this one try
/// saves thousands.
Case on_fresh_operands(const Case& whole, const std::vector<std::int64_t>& region) {
  const Graph& graph = whole.graph;
  std::vector<Input> inputs;
  std::vector<Step> steps;
  std::unordered_set<Id> known{Graph::none};
  for (const std::int64_t number : region) {
    const Step& step = steps.emplace_back(graph.steps().at(number - 1));
    known.insert(step.result);
    for (const Id id : step.operands) {
      if (!known.insert(id).second) continue;
      const auto given = std::ranges::find(graph.inputs(), id, &Input::id);
      inputs.push_back(given != graph.inputs().end()
                           ? *given
                           : Input{graph.name_of(id), graph.spec_of(id), Random{1, -9, 9}, id});
    }
  }
  Case part{whole.name, whole.note, whole.settings, {inputs, steps, {}, graph.ops()}};
  if (region.size() > 1) part.graph.add_final_outputs();
  return part;
}

/// One step with the true values, for a fault that lies in them.
Case on_true_operands(const Case& whole, std::int64_t number, const OpEntries& entries) {
  const Step& step = whole.graph.steps().at(number - 1);
  std::map<Id, Input> operands;
  run_in_float64(whole.graph, entries, [&](Id id, const Operand& truth) {
    if (std::ranges::count(step.operands, id) > 0)
      operands[id] = Input::holding("", as_tensor(truth));
  });
  return whole.step_alone(step, [&](Id id) { return operands.at(id); });
}

/// Keeps a fair sample of them, this being the one of that number.
void note_near_miss(std::vector<Case>& sample, const Case& near_miss, std::uint64_t number) {
  constexpr std::size_t most = 8;
  if (sample.size() < most) return sample.push_back(near_miss);
  if (const std::uint64_t place = SplitMix(number).next() % number; place < most)
    sample[place] = near_miss;
}

/// Only what one known answer depends on, which leaves that answer as true as it was.
Case sliced_for(const Case& whole, const std::string& name) {
  std::unordered_set<Id> needed{whole.graph.id_of(name)};
  std::vector<Input> inputs = whole.graph.inputs();
  std::vector<Step> steps = whole.graph.steps();
  std::for_each(steps.rbegin(), steps.rend(), [&](const Step& step) {
    if (step.computes() && needed.contains(step.result))
      needed.insert(step.operands.begin(), step.operands.end());
  });
  std::erase_if(
      steps, [&](const Step& step) { return !step.computes() || !needed.contains(step.result); });
  std::erase_if(inputs, [&](const Input& input) { return !needed.contains(input.id); });
  Case slice = whole.with(std::move(inputs), std::move(steps));
  slice.expect.answers[name] = whole.expect.answers.at(name);
  return slice;
}

/// Only its tolerances are set.
KnownAnswer strictest_answer(const Case& test_case) {
  KnownAnswer strictest{.rtol = infinity, .atol = infinity};
  for (const auto& [name, answer] : test_case.expect.answers) {
    strictest.rtol = std::min(strictest.rtol, answer.rtol);
    strictest.atol = std::min(strictest.atol, answer.atol);
  }
  return strictest;
}

}  // namespace

std::optional<Case> sound_case(const Case& base, std::vector<Input> inputs, std::vector<Step> steps,
                               const OpEntries& entries) {
  try {
    Case edited = base.with(std::move(inputs), std::move(steps));
    check_size(edited.graph);
    check_work(edited.graph, entries);
    if (edited.graph.inputs().empty() || (edited.expect.error && !base.expect.error))
      return std::nullopt;
    return edited;
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
}

rc::Shrinkable<Case> shrinkable_case(Case test_case, const OpEntries& entries) {
  return rc::shrinkable::shrinkRecur(std::move(test_case), [&entries](const Case& current) {
    return shrinks_of(current, entries);
  });
}

Shrunk shrink(const Check& check, const Case& test_case, const Finding& finding,
              const ShrinkOptions& options) {
  if (test_case.has_nodes() || !finding.nodes.empty())
    return options.models->shrink(check, test_case, finding, options);
  const auto is_late = [deadline = std::chrono::steady_clock::now() + options.time_limit] {
    return std::chrono::steady_clock::now() > deadline;
  };
  Shrunk smallest{test_case, finding};
  std::uint64_t misses = 0;
  const auto has_same_fault = [&](Case candidate) {
    if (is_late()) return false;
    // No bound shows such a fault, so each smaller case needs an answer of its own.
    if (finding.cause && candidate.expect.answers.empty())
      candidate =
          with_true_answers(std::move(candidate), *options.entries, strictest_answer(test_case));
    options.on_progress(smallest.test_case);
    const Verdict verdict = check(candidate);
    if (verdict.passed() && std::ranges::count(candidate.graph.steps(), finding.op, &Step::op) > 0)
      note_near_miss(smallest.near_misses, candidate, ++misses);
    const Finding* found = verdict.of_engine(finding.engine);
    if (found == nullptr || found->kind != finding.kind) return false;
    const std::optional<Finding> blamed =
        found->same_fault(finding) ? *found : confirm(check, candidate, *found);
    if (!blamed || !blamed->same_fault(finding) || !options.keeps(*blamed)) return false;
    std::tie(smallest.test_case, smallest.finding) = std::tie(candidate, *blamed);
    return true;
  };
  const bool may_stand_alone =
      finding.step > 0 && test_case.graph.steps().size() > 1 && !test_case.expect.error;
  Case plain = test_case;
  plain.expect = {.error = test_case.expect.error};
  // A model is compiled without being told, and its parts are not.
  if (finding.passes) plain.settings.set(compile_setting, true);
  if ((may_stand_alone && has_same_fault(on_fresh_operands(plain, {finding.step}))) ||
      (finding.region.size() > 1 && has_same_fault(on_fresh_operands(plain, finding.region))) ||
      (finding.cause &&
       has_same_fault(on_true_operands(test_case, finding.step, *options.entries))) ||
      (plain.hides_values() && has_same_fault(plain.exposed())) || has_same_fault(plain)) {
    rc::Seq<Case> shrinks = shrinks_of(smallest.test_case, *options.entries);
    for (rc::Maybe<Case> next; !is_late() && (next = shrinks.next());) {
      if (has_same_fault(*next)) shrinks = shrinks_of(*next, *options.entries);
    }
    smallest.is_unfinished = is_late();
    return smallest;
  }
  // The fault is against what the case expects, and that holds only for its own shapes and values.
  for (const auto& [name, answer] : test_case.expect.answers) {
    if (has_same_fault(sliced_for(test_case, name))) break;
  }
  for (const auto& [key, value] : test_case.settings) {
    Case plainer = smallest.test_case;
    plainer.settings.erase(key);
    if (!test_case.expect.answers.empty()) has_same_fault(plainer);
  }
  smallest.is_unfinished = is_late();
  return smallest;
}

}  // namespace lockstep::fuzz
