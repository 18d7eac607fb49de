#include "fuzz/conversion/candidates.h"

#include <numeric>

#include <lockstep/allowed.h>

#include "common/base/collect.h"

namespace lockstep::fuzz {
namespace {

constexpr std::int64_t sampled_elements = 2048;

/// The original, on the values that the converted model had wherever the two are matched.
class DrivenOriginal {
 public:
  DrivenOriginal(const ModelPair& models, const Matches& matches, const std::set<Id>& frontier)
      : models_(models), matches_(matches) {
    for (const Id id : frontier) nearest_[matches.of_converted(id)->original] = id;
  }

  bool is_on_frontier(Id value) const { return nearest_.contains(value); }

  Tensor operator()(Id wanted) {
    const ModelRun& run = models_.original;
    std::set<Id> needed;
    for (std::vector<Id> open{wanted}; !open.empty();) {
      const Id id = open.back();
      open.pop_back();
      if (id == Graph::none || known_.contains(id) || needed.contains(id)) continue;
      const Match* match = is_on_frontier(id) ? matches_.of_converted(nearest_[id])
                                              : matches_.latest_of_original(id);
      if (match != nullptr) {
        known_[id] = run.engine().upload(match->real_value(models_));
      } else if (!run[id].varies || run.step_of(id) == nullptr) {
        known_[id] = run[id].tensor;
      } else {
        needed.insert(id);
        std::ranges::copy(run.step_of(id)->operands, std::back_inserter(open));
      }
    }
    for (const Id id : needed) {
      const Step& step = *run.step_of(id);
      const auto operands = collect<Tensor>(step.operands, [&](Id each) { return known_[each]; });
      known_[id] = run.engine().run(*step.row, operands, step.options);
    }
    return known_[wanted];
  }

 private:
  const ModelPair& models_;
  const Matches& matches_;
  std::map<Id, Id> nearest_;
  std::unordered_map<Id, Tensor> known_;
};

Dims without_ones(const Shape& shape) {
  Dims sizes = shape;
  std::erase(sizes, 1);
  return sizes;
}

/// The orders in which a model itself transposes a value.
std::vector<ElementOrder> transposes_of(const ModelRun& run, Id value) {
  std::vector<ElementOrder> orders;
  std::set<Id> views{value};
  for (const Step& step : std::span(run.graph().steps()).subspan(run.graph().maker_of(value))) {
    if (!views.contains(step.operands[0])) continue;
    if (step.op == "reshape") views.insert(step.result);
    const Value* perm = step.op == "transpose" ? step.attributes.find("perm") : nullptr;
    if (perm == nullptr || perm->is_null()) continue;
    ElementOrder order{run[step.operands[0]].tensor.shape(), decode<Dims>(*perm)};
    for (std::int64_t& axis : order.perm) axis += axis < 0 ? std::ssize(order.perm) : 0;
    orders.push_back(std::move(order));
  }
  return orders;
}

/// The same order comes first.
std::vector<ElementOrder> orders_between(const ModelPair& models, Id original, Id converted) {
  std::vector<ElementOrder> orders(1);
  const auto add = [&](const ElementOrder& order) {
    if (!std::ranges::is_sorted(order.perm) && std::ranges::count(orders, order) == 0)
      orders.push_back(order);
  };
  const Dims from = without_ones(models.original[original].tensor.shape());
  const Dims to = without_ones(models.converted[converted].tensor.shape());
  Dims perm(from.size());
  std::iota(perm.begin(), perm.end(), 0);
  while (from.size() == to.size() && std::next_permutation(perm.begin(), perm.end())) {
    if (std::ranges::equal(perm, to, {}, [&](auto axis) { return from[axis]; })) add({from, perm});
  }
  for (const ElementOrder& order : transposes_of(models.original, original)) add(order);
  for (const ElementOrder& order : transposes_of(models.converted, converted)) add(order.inverse());
  return orders;
}

int likeness_of(const ModelPair& models, const Matches& matches, const Match& match) {
  const ModelRun::Value& a = models.original[match.original];
  const ModelRun::Value& b = models.converted[match.converted];
  const bool has_same_op = a.node != nullptr && b.node != nullptr && a.node->op == b.node->op;
  const bool has_same_sizes =
      without_ones(match.order.is_same() ? a.tensor.shape() : Shape(match.order.inverse().sizes)) ==
      without_ones(b.tensor.shape());
  return (match.order.is_same() ? 1 : 0) + (has_same_sizes ? 2 : 0) + (a.name == b.name ? 4 : 0) +
         (matches.latest_of_original(match.original) == nullptr ? 8 : 0) + (has_same_op ? 16 : 0);
}

}  // namespace

std::vector<Proposed> candidates_for(const ModelPair& models, const Matches& matches, Id value,
                                     const Ancestry& ancestry, int depth) {
  const ModelRun& run = models.original;
  const ModelRun::Value& own = models.converted[value];
  const HostTensor real = own.tensor.read();
  std::optional<HostTensor> as_floats;
  if (own.quantisation && models.quantises_anew)
    as_floats = dequantised(real, own.quantisation->scale, own.quantisation->zero);

  DrivenOriginal driven(models, matches, ancestry.frontier);
  std::vector<int> depths(run.graph().value_count());
  std::vector<bool> follows(depths.size());
  std::vector<Proposed> found;
  for (Id id = 0; id < run.graph().value_count(); ++id) {
    const Step* step = run.step_of(id);
    follows[id] = driven.is_on_frontier(id);
    if (step != nullptr && run[id].varies && !follows[id]) {
      for (const Id operand : step->operands) {
        if (operand == Graph::none) continue;
        follows[id] = follows[id] || follows[operand];
        const bool is_given = !follows[operand] && matches.latest_of_original(operand) != nullptr;
        depths[id] = std::max(depths[id], is_given ? 0 : depths[operand]);
      }
      depths[id] += run.is_product(id) ? 1 : 0;
    }
    const TensorSpec& spec = run[id].tensor.spec();
    const bool is_quantised = as_floats && spec.dtype == DType::float32;
    if (!follows[id] || depths[id] > depth || run[id].name.empty() || run[id].root != id ||
        spec.shape.elements() != real.elements() || (spec.dtype != real.dtype() && !is_quantised))
      continue;
    const HostTensor wanted = driven(id).read();
    // Levels whose range takes in a mask keep little else, so only the mask can tell them.
    const double least_mask = is_quantised ? mask_size : least_mask_in(wanted);
    for (const ElementOrder& order : orders_between(models, id, value)) {
      const Match match{value, id, order, is_quantised};
      found.push_back({match,
                       rms_distance(is_quantised ? *as_floats : real, wanted, order,
                                    sampled_elements, least_mask),
                       likeness_of(models, matches, match)});
    }
  }
  std::ranges::stable_sort(
      found, {}, [](const Proposed& each) { return std::pair(each.distance, -each.likeness); });
  // Values that differ far less than the converted one does from either are as near as each other.
  const auto ties_end = std::ranges::find_if(found, [&](const Proposed& each) {
    return each.distance > 1.001 * found[0].distance + epsilon;
  });
  std::ranges::stable_sort(found.begin(), ties_end, std::greater{}, &Proposed::likeness);
  return found;
}

}  // namespace lockstep::fuzz
