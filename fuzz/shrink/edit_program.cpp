#include <algorithm>

#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

bool is_used(const Case& program, const std::string& name) {
  return std::ranges::any_of(
      program.steps, [&](const Step& step) { return std::ranges::count(step.in, name) > 0; });
}

Case without_step(Case program, std::size_t index) {
  program.steps.erase(program.steps.begin() + static_cast<std::ptrdiff_t>(index));
  return program;
}

/// The case without a step, and without the steps that depend on it.
Case without_dependents(Case program, std::size_t index) {
  std::vector<std::string> gone;
  std::vector<Step> kept;
  for (const Step& step : program.steps) {
    const bool drop = &step == &program.steps[index] ||
                      std::ranges::find_first_of(step.in, gone) != step.in.end();
    if (!drop) kept.push_back(step);
    if (drop && step.computes()) gone.push_back(step.out);
  }
  program.steps = std::move(kept);
  return program;
}

/// The result of a step whose operands are all inputs, by the reference.
std::optional<HostTensor> folded(const Subject& subject, const Step& step, const TensorSpec& spec) {
  std::vector<HostTensor> values;
  values.reserve(step.in.size());
  std::vector<const HostTensor*> tensors;
  for (const std::string& name : step.in) {
    const auto input = std::ranges::find(subject.program.inputs, name, &Input::name);
    if (!name.empty() && input == subject.program.inputs.end()) return std::nullopt;
    tensors.push_back(name.empty() ? nullptr : &values.emplace_back(input->values()));
  }
  const Operands operands(tensors, 0);
  const std::any options = subject.ops.at(step.op).parse(step.attributes);
  const Expected expected = subject.references.at(step.op).evaluate(operands, options);
  if (!std::ranges::equal(expected.sizes, spec.shape)) return std::nullopt;
  HostTensor result(spec);
  std::int64_t flat = 0;
  for_each_index(expected.sizes,
                 [&](const Index& at) { result.set(flat++, expected.at(at).value); });
  return result;
}

}  // namespace

Cases fewer_steps(const Subject& subject) {
  const Case& program = subject.program;
  const Analysis analysis(program, subject.ops);
  Cases edits;
  for (std::size_t count = 0; count < program.steps.size(); count += count / 4 + 1) {
    edits.push_back(program.prefix(count));
  }
  for (std::size_t i = program.steps.size(); i-- > 0;)
    edits.push_back(without_dependents(program, i));

  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    const auto known = analysis.specs.find(step.out);
    if (known == analysis.specs.end() || !is_used(program, step.out)) continue;
    const TensorSpec& spec = known->second;
    // An input in the place of the step, or one of its operands.
    const auto with_input = [&](const decltype(Input::source)& source) {
      edits.push_back(without_step(program, i));
      edits.back().inputs.push_back({step.out, spec, source});
    };
    with_input(Random{1, 1, 9, true});
    if (spec.shape.elements() <= most_edited) {
      if (const auto values = folded(subject, step, spec)) with_input(*values);
    }
    for (const std::string& operand : step.in) {
      edits.push_back(without_step(program, i));
      for (Step& later : edits.back().steps) std::ranges::replace(later.in, step.out, operand);
    }
  }
  return edits;
}

Cases fewer_options(const Subject& subject) {
  const Case& program = subject.program;
  Cases edits;
  const auto edit = [&]() -> Case& { return edits.emplace_back(program); };
  edit().config = {};
  for (const auto& [key, value] : program.config) edit().config.erase(key);

  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    for (const auto& [name, value] : step.attributes) edit().steps[i].attributes.erase(name);
    for (std::size_t operand = 1; operand < step.in.size(); ++operand) {
      std::vector<std::string>& names = edit().steps[i].in;
      names.erase(names.begin() + static_cast<std::ptrdiff_t>(operand));
      edit().steps[i].in[operand].clear();
    }
  }
  return edits;
}

}  // namespace lockstep::fuzz
