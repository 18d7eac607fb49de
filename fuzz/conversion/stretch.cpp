#include "fuzz/conversion/stretch.h"

namespace lockstep::fuzz {
namespace {

/// How many levels of weights a model has, and how many bits the widest take.
std::array<std::int64_t, 2> quantised_weights_of(const ModelRun& run) {
  std::int64_t count = 0;
  double span = 0;
  for (Id id = 0; id < run.graph().value_count(); ++id) {
    // A bias has one axis, and far more bits.
    if (!run[id].holds_levels || run[id].tensor.shape().rank() < 2) continue;
    const std::vector<float> levels = run[id].tensor.to_vector();
    if (levels.empty()) continue;
    const auto [least, greatest] = std::ranges::minmax(levels);
    count += std::ssize(levels);
    span = std::max<double>(span, greatest - least);
  }
  return {count, static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(span)))};
}

/// Adds to `values` all that `from` is computed from, as far as `stops_at` lets it.
void walk_back(const ModelRun& run, Id from, std::set<Id>& values,
               const std::function<bool(Id)>& stops_at) {
  values.insert(from);
  for (std::vector<Id> open{from}; !open.empty();) {
    const Step* step = run.step_of(open.back());
    open.pop_back();
    if (step == nullptr) continue;
    for (const Id operand : step->operands) {
      if (operand == Graph::none || values.contains(operand) || stops_at(operand)) continue;
      values.insert(operand);
      open.push_back(operand);
    }
  }
}

}  // namespace

ModelPair::ModelPair(const ModelRun& first, const ModelRun& second)
    : original(first), converted(second) {
  const std::array<std::int64_t, 2> weights = quantised_weights_of(original);
  quantises_anew = weights[0] == 0 || weights != quantised_weights_of(converted);
}

HostTensor Match::real_value(const ModelPair& models) const {
  const ModelRun::Value& value = models.converted[converted];
  HostTensor real = value.tensor.read();
  if (is_quantised) real = dequantised(real, value.quantisation->scale, value.quantisation->zero);
  return order.inverse().applied_to(real, models.original[original].tensor.shape());
}

void Matches::add(const Match& match) {
  by_converted_[match.converted] = match;
  by_original_[match.original].insert(match.converted);
}

void Matches::remove(Id converted) {
  by_original_[by_converted_.at(converted).original].erase(converted);
  by_converted_.erase(converted);
}

const Match* Matches::of_converted(Id value) const {
  const auto found = by_converted_.find(value);
  return found == by_converted_.end() ? nullptr : &found->second;
}

const Match* Matches::latest_of_original(Id value) const {
  const auto found = by_original_.find(value);
  return found == by_original_.end() || found->second.empty()
             ? nullptr
             : of_converted(*found->second.rbegin());
}

Stretch::Stretch(const ModelPair& models, const Matches& matches, const Match& match)
    : result(match) {
  // The matches that each walk has stopped at, by their values in the original.
  struct Stops {
    bool in_original = false;
    std::set<Id> converted;
  };
  std::map<Id, Stops> stops;
  const auto stops_original = [&](Id id) {
    return matches.latest_of_original(id) != nullptr && (stops[id].in_original = true);
  };
  const auto stops_converted = [&](Id id) {
    const Match* met = matches.of_converted(id);
    if (met != nullptr) stops[met->original].converted.insert(id);
    return met != nullptr;
  };
  if (!stops_original(match.original))
    walk_back(models.original, match.original, original, stops_original);
  if (!stops_converted(match.converted))
    walk_back(models.converted, match.converted, converted, stops_converted);
  own = converted;

  // A walk never goes back through a slip, which would then be blamed on this stretch too.
  const auto is_final = [&](const Match& met) {
    return met.is_slip || models.converted.step_of(met.converted) == nullptr;
  };
  std::set<Id> given;
  while (!stops.empty()) {
    const Id value = stops.rbegin()->first;
    Stops& latest = stops.rbegin()->second;
    if (latest.converted.empty()) {
      const bool is_needed = latest.in_original && !given.contains(value);
      const Match& met = *matches.latest_of_original(value);
      stops.erase(value);
      if (is_needed && (is_final(met) || models.original.step_of(value) == nullptr)) {
        operands.push_back(met);
        given.insert(value);
      } else if (is_needed) {
        walk_back(models.original, value, original, stops_original);
      }
      continue;
    }
    const Match& met = *matches.of_converted(*latest.converted.rbegin());
    latest.converted.erase(met.converted);
    if (is_final(met) || (latest.in_original && latest.converted.empty())) {
      operands.push_back(met);
      given.insert(value);
    } else {
      walk_back(models.converted, met.converted, converted, stops_converted);
    }
  }
}

Ancestry::Ancestry(const ModelRun& converted, const Matches& matches, Id value) {
  walk_back(converted, value, unmatched, [&](Id id) {
    if (matches.of_converted(id) != nullptr) frontier.insert(id);
    return !converted[id].varies || frontier.contains(id);
  });
  depth = converted.depth_of(unmatched);
}

}  // namespace lockstep::fuzz
