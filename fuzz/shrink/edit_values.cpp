#include <algorithm>
#include <cmath>

#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// It keeps its values, if they are few enough to list.
void make_float(Input& input) {
  const bool adapts =
      std::holds_alternative<Fill>(input.source) || std::holds_alternative<Ramp>(input.source);
  if (!adapts && input.spec.shape.elements() <= most_edited) {
    const HostTensor values = input.values();
    HostTensor floats({input.spec.shape});
    for (std::int64_t at = 0; at < values.elements(); ++at) floats.set(at, values.at(at));
    input.source = std::move(floats);
  } else if (!adapts) {
    input.source = Random{1, -3, 3, true};
  }
  input.spec.dtype = DType::float32;
}

}  // namespace

Cases plainer_dtypes(const Subject& subject) {
  const std::vector<Input>& inputs = subject.program.inputs;
  Cases edits;
  // Operands mostly share a dtype, but a condition or a list of indices has its own.
  for (const DType dtype : {DType::int32, DType::boolean}) {
    for (std::size_t spared = 0; spared <= std::min<std::size_t>(inputs.size(), 8); ++spared) {
      if (spared > 0 && inputs[spared - 1].spec.dtype != dtype) continue;
      Case& edited = edits.emplace_back(subject.program);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].spec.dtype == dtype && i + 1 != spared) make_float(edited.inputs[i]);
      }
    }
  }
  return edits;
}

Cases simpler_values(const Subject& subject) {
  const Case& program = subject.program;
  Cases edits;
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    const Input& input = program.inputs[i];
    const auto offer = [&](const decltype(Input::source)& source) {
      edits.emplace_back(program).inputs[i].source = source;
    };
    offer(Fill{1});
    offer(Fill{0});
    if (input.spec.dtype != DType::boolean) offer(Ramp{});
    offer(Random{1, -3, 3, true});

    const std::int64_t elements = input.spec.shape.elements();
    if (elements == 0 || elements > most_edited) continue;
    const HostTensor values = input.values();
    for (std::int64_t at = 0; at < std::min<std::int64_t>(elements, 4); ++at)
      offer(Fill{values.at(at)});
    const auto offer_changed = [&](std::int64_t first, std::int64_t count, auto change) {
      HostTensor edited = values;
      for (std::int64_t at = first; at < std::min(first + count, elements); ++at) {
        edited.set(at, change(values.at(at)));
      }
      offer(edited);
    };
    offer_changed(0, elements, [](double value) { return std::round(value); });
    // Halves, quarters and so on, down to single elements of a small input.
    for (std::int64_t count = (elements + 1) / 2; elements / count <= 32; count = (count + 1) / 2) {
      for (std::int64_t first = 0; first < elements; first += count) {
        offer_changed(first, count, [](double) { return 1; });
      }
      if (count == 1) break;
    }
  }
  return edits;
}

}  // namespace lockstep::fuzz
