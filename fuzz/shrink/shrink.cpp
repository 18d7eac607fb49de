#include "fuzz/shrink/shrink.h"

#include "common/base/split_mix.h"
#include "common/formats/element_format.h"
#include "common/formats/graph_json.h"
#include "common/formats/json.h"
#include "fuzz/case/case.h"
#include "fuzz/case/case_files.h"
#include "fuzz/check/checker.h"
#include "fuzz/check/losses.h"
#include "fuzz/reference/truth.h"
#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Unlike the case's own digest, it tells a list from a formula for the same values.
std::string digest_of_file(const Case& test_case) {
  return digest_of(
      compact_json(case_to_json(test_case, [](const std::string&, const HostTensor& values) {
        return Dict{{"file", digest_of(bytes_of(values))}};
      })));
}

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
std::array<double, 4> complexity(const CaseParts& parts) {
  std::array<double, 4> measure{static_cast<double>(parts.steps.size())};
  auto& [steps, sizes, options, values] = measure;
  for (const Input& input : parts.inputs) {
    for (const std::int64_t size : input.spec.shape) sizes += 1 + static_cast<double>(size);
    options += (input.spec.dtype == DType::float32 ? 0 : 1) + (input.is_constant ? 1 : 0);
    values += weight_of(input);
  }
  options += static_cast<double>(parts.settings.end() - parts.settings.begin());
  for (const Step& step : parts.steps) {
    for (const Id operand : step.operands) options += operand == Graph::none ? 1 : 2;
    for (const auto& [name, value] : step.attributes) options += weight_of(value);
  }
  return measure;
}

/// An edit may leave inputs without a purpose.
void drop_unused_inputs(CaseParts& parts) {
  if (parts.steps.empty()) return parts.inputs.resize(1);
  std::erase_if(parts.inputs, [used = used_values(parts)](const Input& input) {
    return !used.contains(input.id);
  });
}

/// Throws InvalidArgument unless the edit gives a sound case that is simpler.
Case edited_case(const Case& base, const CaseParts& parts, const Edit& edit) {
  CaseParts copy = parts;
  edit(copy);
  drop_unused_inputs(copy);
  require(complexity(copy) < complexity(parts), "it is no simpler");
  Case edited = sound_case(base, std::move(copy.inputs), std::move(copy.steps), *copy.entries);
  edited.settings = copy.settings;
  return edited;
}

/// Some steps, with fresh values for their computed operands. For a whole network, this one try
/// saves thousands.
Case on_fresh_operands(const Case& whole, const Region& region) {
  const std::vector<Input>& inputs = whole.graph.inputs();
  return whole.part(region, [&](Id id) {
    const auto given = std::ranges::find(inputs, id, &Input::id);
    return given != inputs.end() ? *given : Input{"", whole.graph.spec_of(id), Random{1, -9, 9}};
  });
}

/// One step with the true values, for a fault that lies in them.
Case on_true_operands(const Case& whole, std::int64_t number, const OpEntries& entries) {
  const Step& step = whole.graph.steps().at(number - 1);
  std::map<Id, Input> operands;
  run_in_float64(whole.graph, entries, [&](Id id, const Operand& truth) {
    if (std::ranges::count(step.operands, id) > 0)
      operands[id] = Input::holding("", as_tensor(truth));
  });
  return whole.part({number}, [&](Id id) { return operands.at(id); });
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

bool Shrinker::is_done() {
  best_.is_unfinished |= stopwatch_.seconds() > options_.time_limit.count();
  return best_.is_unfinished || options_.is_enough(best_.finding);
}

bool Shrinker::attempt(const std::function<Case()>& edit) {
  if (is_done()) return false;
  Case candidate;
  try {
    candidate = edit();
  } catch (const InvalidArgument&) {
    return false;
  }
  if (!tried_.insert(digest_of_file(candidate)).second) return false;
  options_.on_progress(best_.test_case);
  const Verdict verdict = check_(candidate);
  if (verdict.passed()) {
    note_near_miss(std::move(candidate));
    return false;
  }
  const Finding* found = verdict.of_engine(best_.finding.engine);
  const std::optional<Finding> same =
      found == nullptr ? std::nullopt : same_fault_(candidate, *found, best_.finding);
  if (!same || !options_.keeps(*same)) return false;
  std::tie(best_.test_case, best_.finding) = std::pair(std::move(candidate), *same);
  ++kept_;
  return true;
}

/// It keeps a fair sample of them.
void Shrinker::note_near_miss(Case passing) {
  constexpr std::size_t most = 8;
  const auto has_op = [&](const Step& step) { return step.op == best_.finding.op; };
  if (!passing.model && std::ranges::none_of(passing.graph.steps(), has_op)) return;
  std::vector<Case>& sample = best_.near_misses;
  ++near_misses_;
  if (sample.size() < most) return sample.push_back(std::move(passing));
  if (const std::uint64_t place = SplitMix(near_misses_).next() % near_misses_; place < most)
    sample[place] = std::move(passing);
}

Case sound_case(const Case& base, std::vector<Input> inputs, std::vector<Step> steps,
                const OpEntries& entries) {
  Case edited = base.with(std::move(inputs), std::move(steps));
  check_size(edited.graph);
  check_work(edited.graph, entries);
  require(!edited.graph.inputs().empty() && (!edited.expect.error || base.expect.error),
          "it is no valid case");
  return edited;
}

Shrunk shrink(const Check& check, const Case& test_case, const Finding& finding,
              const ShrinkOptions& options) {
  const OpEntries& entries = *options.entries;
  Shrinker shrinker(
      check, {test_case, finding}, options,
      [&](const Case& candidate, const Finding& found, const Finding&) -> std::optional<Finding> {
        if (found.kind != finding.kind) return std::nullopt;
        const auto blamed = found.same_fault(finding) ? found : confirm(check, candidate, found);
        return blamed && blamed->same_fault(finding) ? blamed : std::nullopt;
      });
  // No bound shows a fault that has a cause, so each smaller case needs an answer of its own.
  const auto attempt = [&](const std::function<Case()>& edit) {
    return shrinker.attempt([&] {
      Case candidate = edit();
      if (!finding.cause || !candidate.expect.answers.empty()) return candidate;
      return with_true_answers(std::move(candidate), entries, strictest_answer(test_case));
    });
  };
  const auto try_edits = [&](Edits (*edits_of)(const CaseParts&)) {
    for (std::size_t next = 0, kept = 1; kept > 0 && !shrinker.is_done();) {
      const Case base = shrinker.best().test_case;
      const CaseParts parts{base.settings, base.graph.inputs(), base.graph.steps(), &base.graph,
                            &entries};
      const Edits edits = edits_of(parts);
      // The edit that comes to stand in the place of a kept one is the next to try.
      for (kept = 0; next < edits.size() && kept == 0; next += 1 - kept)
        kept = attempt([&] { return edited_case(base, parts, edits[next]); }) ? 1 : 0;
    }
  };

  const bool may_stand_alone =
      finding.step > 0 && test_case.graph.steps().size() > 1 && !test_case.expect.error;
  Case plain{test_case.name,
             test_case.note,
             test_case.settings,
             test_case.graph,
             {.error = test_case.expect.error}};
  // A model is compiled without being told, and its parts are not.
  if (finding.passes) plain.settings.set(compile_setting, true);
  if ((may_stand_alone && attempt([&] { return on_fresh_operands(plain, {finding.step}); })) ||
      (finding.region.size() > 1 &&
       attempt([&] { return on_fresh_operands(plain, finding.region); })) ||
      (finding.cause &&
       attempt([&] { return on_true_operands(test_case, finding.step, entries); })) ||
      (plain.hides_values() && attempt([&] { return plain.exposed(); })) ||
      attempt([&] { return plain; })) {
    shrinker.run(std::array{bold_cuts, fewer_steps, fewer_options, smaller_sizes, fewer_axes,
                            plainer_dtypes, simpler_values, smaller_size_pairs},
                 try_edits);
    return shrinker.best();
  }
  // The fault is against what the case expects, and that holds only for its own shapes and values.
  for (const auto& answer : test_case.expect.answers) {
    if (attempt([&] { return sliced_for(test_case, answer.first); })) break;
  }
  for (const auto& [key, value] : test_case.settings) {
    Case plainer = shrinker.best().test_case;
    plainer.settings.erase(key);
    if (!test_case.expect.answers.empty()) attempt([&] { return plainer; });
  }
  return shrinker.best();
}

}  // namespace lockstep::fuzz
