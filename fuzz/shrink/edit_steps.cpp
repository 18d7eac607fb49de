#include "fuzz/reference/truth.h"
#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

Step take_step(CaseParts& parts, std::ptrdiff_t index) {
  Step taken = parts.steps[index];
  parts.steps.erase(parts.steps.begin() + index);
  return taken;
}

void drop_with_dependents(CaseParts& parts, std::ptrdiff_t index) {
  std::unordered_set<Id> gone{take_step(parts, index).result};
  std::erase_if(parts.steps, [&](const Step& step) {
    const bool depends = std::ranges::any_of(
        step.operands, [&](Id id) { return id != Graph::none && gone.contains(id); });
    if (depends) gone.insert(step.result);
    return depends;
  });
}

/// The result of a step whose operands are all inputs, by the reference.
std::optional<Input> computed(const CaseParts& parts, const Step& step, const TensorSpec& spec) {
  std::vector<Listed> values;
  std::vector<const HostTensor*> tensors;
  for (const Id id : step.operands) {
    const auto input = std::ranges::find(parts.inputs, id, &Input::id);
    if (id != Graph::none && input == parts.inputs.end()) return std::nullopt;
    tensors.push_back(id == Graph::none ? nullptr : values.emplace_back(input->values()).get());
  }
  HostTensor result =
      as_tensor(true_result(parts.entries->at(step.op), {tensors, 0}, step.options));
  if (result.spec() != spec) return std::nullopt;
  return Input::holding("", std::move(result));
}

void replace_by_input(CaseParts& parts, std::ptrdiff_t index, Input input) {
  const Step step = take_step(parts, index);
  const bool is_constant = std::ranges::all_of(step.operands, [&](Id id) {
    const auto source = std::ranges::find(parts.inputs, id, &Input::id);
    return id == Graph::none || (source != parts.inputs.end() && source->is_constant);
  });
  parts.inputs.push_back(
      {step.name, input.spec, std::move(input.source), step.result, is_constant});
}

/// It keeps its values, if they are few enough to list.
void make_float(Input& input) {
  const bool adapts =
      std::holds_alternative<Fill>(input.source) || std::holds_alternative<Ramp>(input.source);
  if (!adapts && input.spec.shape.elements() <= most_edited) {
    input.source = with_elements(*input.values(), DType::float32, [](double x, auto) { return x; });
  } else if (!adapts) {
    input.source = Random{1, -3, 3, true};
  }
  input.spec.dtype = DType::float32;
}

}  // namespace

std::unordered_set<Id> used_values(const CaseParts& parts) {
  std::unordered_set<Id> used;
  for (const Step& step : parts.steps) used.insert(step.operands.begin(), step.operands.end());
  return used;
}

Edits fewer_steps(const CaseParts& parts) {
  Edits edits;
  const std::ptrdiff_t length = std::ssize(parts.steps);
  for (std::ptrdiff_t count = 0; count < length; count += count / 4 + 1)
    edits.emplace_back([=](CaseParts& copy) { copy.steps.resize(count); });
  for (std::ptrdiff_t i = length; i-- > 0;)
    edits.emplace_back([=](CaseParts& copy) { drop_with_dependents(copy, i); });

  const std::unordered_set<Id> used = used_values(parts);
  for (std::ptrdiff_t i = 0; i < length; ++i) {
    const Step& step = parts.steps[i];
    if (!step.options.has_value() || !used.contains(step.result)) continue;
    const TensorSpec& spec = parts.graph->spec_of(step.result);
    // An input in the place of the step, or one of its operands.
    edits.emplace_back([=](CaseParts& copy) {
      replace_by_input(copy, i, {"", spec, Random{1, 1, 9, true}});
    });
    edits.emplace_back([=](CaseParts& copy) {
      if (spec.shape.elements() > most_edited) return;
      if (auto input = computed(copy, copy.steps[i], spec)) replace_by_input(copy, i, *input);
    });
    for (const Id operand : step.operands) {
      edits.emplace_back([=](CaseParts& copy) {
        const Id result = take_step(copy, i).result;
        for (Step& later : copy.steps) std::ranges::replace(later.operands, result, operand);
      });
    }
  }
  return edits;
}

Edits fewer_options(const CaseParts& parts) {
  Edits edits{[](CaseParts& copy) { copy.settings = {}; }};
  for (const Dict::Entry& setting : parts.settings)
    edits.emplace_back([key = setting.first](CaseParts& copy) { copy.settings.erase(key); });
  for (std::size_t i = 0; i < parts.inputs.size(); ++i) {
    if (parts.inputs[i].is_constant)
      edits.emplace_back([i](CaseParts& copy) { copy.inputs[i].is_constant = false; });
  }

  for (std::size_t i = 0; i < parts.steps.size(); ++i) {
    for (const Dict::Entry& attribute : parts.steps[i].attributes)
      edits.emplace_back(
          [i, name = attribute.first](CaseParts& copy) { copy.steps[i].attributes.erase(name); });
    for (std::ptrdiff_t at = 1; at < std::ssize(parts.steps[i].operands); ++at) {
      edits.emplace_back([=](CaseParts& copy) {
        copy.steps[i].operands.erase(copy.steps[i].operands.begin() + at);
      });
      edits.emplace_back([=](CaseParts& copy) { copy.steps[i].operands[at] = Graph::none; });
    }
  }
  return edits;
}

Listed with_elements(const HostTensor& tensor, DType dtype, const ElementChange& change) {
  auto edited = std::make_shared<HostTensor>(TensorSpec{tensor.shape(), dtype});
  for (std::int64_t at = 0; at < tensor.elements(); ++at)
    edited->set(at, change(tensor.at(at), at));
  return edited;
}

Edits plainer_dtypes(const CaseParts& parts) {
  Edits edits;
  // Operands mostly share a dtype, but a condition or a list of indices has its own.
  for (const DType dtype : {DType::int32, DType::boolean}) {
    for (std::size_t spared = 0; spared <= std::min<std::size_t>(parts.inputs.size(), 8);
         ++spared) {
      if (spared > 0 && parts.inputs[spared - 1].spec.dtype != dtype) continue;
      edits.emplace_back([=](CaseParts& copy) {
        for (std::size_t i = 0; i < copy.inputs.size(); ++i) {
          if (copy.inputs[i].spec.dtype == dtype && i + 1 != spared) make_float(copy.inputs[i]);
        }
      });
    }
  }
  return edits;
}

Edits simpler_values(const CaseParts& parts) {
  Edits edits;
  for (std::size_t i = 0; i < parts.inputs.size(); ++i) {
    const Input& input = parts.inputs[i];
    const DType dtype = input.spec.dtype;
    const auto offer = [&](const decltype(Input::source)& source) {
      edits.emplace_back([=](CaseParts& copy) { copy.inputs[i].source = source; });
    };
    offer(Fill{1});
    offer(Fill{0});
    if (dtype != DType::boolean) offer(Ramp{});
    offer(Random{1, -3, 3, true});

    const std::int64_t elements = input.spec.shape.elements();
    if (elements == 0 || elements > most_edited) continue;
    const Listed values = input.values();
    for (std::int64_t at = 0; at < std::min<std::int64_t>(elements, 4); ++at)
      offer(Fill{values->at(at)});
    const auto offer_changed = [&](std::int64_t first, std::int64_t count,
                                   double (*change)(double)) {
      edits.emplace_back([=](CaseParts& copy) {
        copy.inputs[i].source = with_elements(*values, dtype, [&](double x, std::int64_t at) {
          return at >= first && at < first + count ? change(x) : x;
        });
      });
    };
    offer_changed(0, elements, std::round);
    // Halves, quarters and so on, down to single elements of a small input.
    for (std::int64_t count = (elements + 1) / 2; elements / count <= 32; count = (count + 1) / 2) {
      for (std::int64_t first = 0; first < elements; first += count)
        offer_changed(first, count, [](double) { return 1.0; });
      if (count == 1) break;
    }
  }
  return edits;
}

}  // namespace lockstep::fuzz
