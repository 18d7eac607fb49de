#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Lists the input's values as `dtype`, with `change` of those from `first` up to `end`.
void relist(Input& input, DType dtype, std::int64_t first = 0, std::int64_t end = 0,
            double (*change)(double) = nullptr) {
  const Listed values = input.values();
  HostTensor edited({input.spec.shape, dtype});
  for (std::int64_t at = 0; at < edited.elements(); ++at)
    edited.set(at, at >= first && at < end ? change(values->at(at)) : values->at(at));
  input.source = std::make_shared<const HostTensor>(std::move(edited));
}

/// It keeps its values, if they are few enough to list.
void make_float(Input& input) {
  const bool adapts =
      std::holds_alternative<Fill>(input.source) || std::holds_alternative<Ramp>(input.source);
  if (!adapts && input.spec.shape.elements() <= most_edited) {
    relist(input, DType::float32);
  } else if (!adapts) {
    input.source = Random{1, -3, 3, true};
  }
  input.spec.dtype = DType::float32;
}

}  // namespace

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
      edits.emplace_back(
          [=](CaseParts& copy) { relist(copy.inputs[i], dtype, first, first + count, change); });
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
