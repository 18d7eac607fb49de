#include "fuzz/judge/regions.h"

#include <set>

namespace lockstep::fuzz {

bool Regions::sees_all_of(const Step& step) const {
  return sees(step.result) && std::ranges::all_of(step.operands, [&](Id id) { return sees(id); });
}

std::vector<std::int64_t> Regions::region_of(const Step& last) const {
  std::set<std::int64_t> numbers{graph_.maker_of(last.result)};
  for (auto number = numbers.end(); number != numbers.begin();) {
    for (const Id operand : graph_.steps()[*--number - 1].operands) {
      if (!sees(operand) && graph_.maker_of(operand) > 0) numbers.insert(graph_.maker_of(operand));
    }
  }
  return {numbers.begin(), numbers.end()};
}

Allowed Regions::once_read(Allowed x) const {
  // A denormal may count as zero, and no step is held to the sign of a zero.
  const double tiny = smallest_normal(storage_);
  if (x.low >= 0 && x.low < tiny) x.low = -0.0;
  if (x.high <= 0 && x.high > -tiny) x.high = 0.0;
  return x;
}

Allowed Regions::once_held(Allowed x, DType dtype, FloatFormat format) const {
  // A half's range takes in the float's, which a fused kernel keeps.
  if (dtype == DType::float32) return once_read(x.stored_as(format));
  const bool is_bool = dtype == DType::boolean;
  x.nan = x.plus_infinity = x.minus_infinity = false;
  x.low = std::max<double>(x.low, is_bool ? 0 : INT32_MIN);
  x.high = std::min<double>(x.high, is_bool ? 1 : INT32_MAX);
  return x;
}

Operands Regions::operands_of(const Step& step) const {
  std::vector<std::shared_ptr<const Operand>> operands;
  for (const Id id : step.operands) {
    if (id == Graph::none || !sees(id)) {
      operands.push_back(id == Graph::none ? nullptr : unseen_.at(id));
      continue;
    }
    const Operand seen(*trace_.values[id]);
    std::vector<Allowed> ranges(seen.values.begin(), seen.values.end());
    for (Allowed& x : ranges) x = seen.dtype == DType::float32 && x.value != 0 ? once_read(x) : x;
    operands.push_back(std::make_shared<Operand>(seen.sizes, seen.dtype, std::move(ranges)));
  }
  return Operands(std::move(operands));
}

bool Regions::carry(Id value, const Evaluation& exact, const Obligation& obligation) {
  const Evaluation step = exact.under(obligation.arithmetic);
  const Expected& expected = step.expected();
  const Allowance allowance(obligation, step);
  bool is_promised = true;
  std::vector<Allowed> ranges;
  ranges.reserve(expected.sizes.product());
  for_each_index(expected.sizes, [&](const Index& at) {
    const Allowed strict = expected.at(at);
    const std::optional<Allowed> promised = allowance.at(at, strict);
    is_promised &= promised.has_value();
    ranges.push_back(once_held(promised ? *promised : Allowed::anything(strict.value),
                               expected.dtype, obligation.arithmetic.results));
  });
  unseen_[value] = std::make_shared<Operand>(expected.sizes, expected.dtype, std::move(ranges));
  return is_promised;
}

}  // namespace lockstep::fuzz
