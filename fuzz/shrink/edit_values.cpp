#include <algorithm>
#include <cmath>

#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {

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
