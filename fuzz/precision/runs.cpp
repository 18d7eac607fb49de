#include "fuzz/precision/runs.h"

#include "common/base/text.h"
#include "common/graph/executor.h"
#include "fuzz/check/losses.h"

namespace lockstep::fuzz {
namespace {

bool has_a_float(const HostTensor& tensor, auto test) {
  return tensor.dtype() == DType::float32 && std::ranges::any_of(tensor.values<float>(), test);
}

bool has_non_finite(const HostTensor& tensor) {
  return has_a_float(tensor, [](float x) { return !std::isfinite(x); });
}

std::optional<std::string> first_overflow(MixedRunner& runner, const Wiring& wiring,
                                          const std::vector<NodePrecision>& nodes,
                                          const NodeSet& narrow) {
  constexpr FloatFormat format = FloatFormat::float16;
  const std::vector<Tensor> plain = runner.plain_values(wiring);
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (!narrow[node]) continue;
    for (const auto* values : {&wiring.operands[node], &wiring.results[node]}) {
      for (const Id value : *values) {
        const RangeStats stats(plain[value].read(), format);
        if (stats.overflows == 0) continue;
        return fmt::format("the node {} ({}) {}", quote(nodes[node].name), nodes[node].op,
                           overflow_text(stats.range.value().largest(), format));
      }
    }
  }
  return std::nullopt;
}

/// An overflow may be harmless, as in an attention mask. So the network runs with the digits of
/// `float16`, once with its range and once without.
bool range_changes_outputs(MixedRunner& runner, const Wiring& wiring, const NodeSet& narrow) {
  const auto with_range = runner.run(wiring, narrow, {{FloatFormat::float16, true}});
  const auto without = runner.run(wiring, narrow, {{FloatFormat::float16, false}});
  for (std::size_t i = 0; i < with_range.size(); ++i) {
    if (has_non_finite(with_range[i]) ||
        relative_error(with_range[i], without[i]) > usual_tolerance)
      return true;
  }
  return false;
}

}  // namespace

using Rounds = RoundingMode::Rounds;

/// A value is rounded when something first wants it so.
class MixedRunner::Run final : public Machine {
 public:
  Run(MixedRunner& runner, const Wiring& wiring, const NodeSet& narrow, const RoundingMode& mode,
      const Visit& visit, std::span<const Tensor> plain)
      : runner_(runner),
        wiring_(wiring),
        narrow_(narrow),
        mode_(mode),
        visit_(visit),
        plain_(plain),
        values_(wiring.graph().value_count()),
        affected_(plain.empty() ? NodeSet(narrow.size(), true) : wiring.with_followers(narrow)) {}

  void load(const Input& input) override {
    Weight& weight = runner_.weight_of(input);
    values_[input.id] = {.computed = weight.plain, .weight = &weight};
  }

  void compute(const Step& step) override {
    const int node = wiring_.maker[step.result];
    values_[step.result].computed = affected_[node] ? computed(step, node) : plain_[step.result];
    if (visit_ && wiring_.results[node].contains(step.result))
      visit_(step.result, as_taken_by(Wiring::no_node, step.result));
  }

  HostTensor read(Id value) override { return as_taken_by(Wiring::no_node, value).read(); }
  void release(Id value) override { values_[value] = {}; }

 private:
  struct Held {
    Tensor computed;
    Tensor narrow;
    /// The plain value, rounded, for another node that is isolated.
    Tensor plain_narrow;
    Weight* weight = nullptr;
  };

  bool is_narrow(int node) const { return node != Wiring::no_node && narrow_[node]; }

  Tensor computed(const Step& step, int node) {
    const auto operands = collect<Tensor>(
        step.operands, [&](Id id) { return id == Graph::none ? Tensor() : as_taken_by(node, id); });
    if (narrow_[node] && mode_.rounds == Rounds::everywhere) {
      const Shape& shape = wiring_.graph().spec_of(step.result).shape;
      if (const auto result = with_narrow_sums(step, operands, shape, mode_.rounding))
        return *result;
    }
    if (mode_.rounds == Rounds::in_storage) {
      const bool is_held_narrow = narrow_[node] && wiring_.is_stored[step.result];
      engine().set_storage(is_held_narrow ? mode_.rounding.format : FloatFormat::float32);
    }
    return engine().run(*step.row, operands, step.options);
  }

  bool is_rounded_for(int taker, Id value) const {
    const int maker = wiring_.maker[value];
    if (maker == taker && maker != Wiring::no_node) {
      return narrow_[maker] && mode_.rounds == Rounds::everywhere &&
             wiring_.graph().spec_of(value).dtype == DType::float32;
    }
    return wiring_.is_stored[value] &&
           (mode_.rounds == Rounds::at_borders ? is_narrow(maker) != is_narrow(taker)
                                               : is_narrow(maker) || is_narrow(taker));
  }

  const Tensor& as_taken_by(int taker, Id value) {
    Held& held = values_[value];
    const int maker = wiring_.maker[value];
    const bool is_plain =
        mode_.isolates_nodes && taker != maker && std::min(taker, maker) != Wiring::no_node;
    const Tensor& whole = is_plain ? plain_[value] : held.computed;
    if (!is_rounded_for(taker, value)) return whole;
    Tensor& narrow = held.weight != nullptr ? held.weight->narrow[mode_.rounding]
                     : is_plain             ? held.plain_narrow
                                            : held.narrow;
    if (narrow.has_value()) return narrow;
    if (mode_.rounds != Rounds::in_storage) return narrow = rounded(whole, mode_.rounding);
    engine().set_storage(mode_.rounding.format);
    return narrow = engine().stored(whole);
  }

  Engine& engine() const { return *runner_.engine_; }

  MixedRunner& runner_;
  const Wiring& wiring_;
  const NodeSet& narrow_;
  const RoundingMode& mode_;
  const Visit& visit_;
  std::span<const Tensor> plain_;
  std::vector<Held> values_;
  NodeSet affected_;
};

MixedRunner::Weight& MixedRunner::weight_of(const Input& input) {
  const auto* listed = std::get_if<Listed>(&input.source);
  Weight& weight = weights_[listed != nullptr ? static_cast<const void*>(listed->get()) : &input];
  if (!weight.plain.has_value()) weight.plain = engine_->upload_exactly(*input.values());
  return weight;
}

std::vector<HostTensor> MixedRunner::run(const Wiring& wiring, const NodeSet& narrow,
                                         const RoundingMode& mode, const Visit& visit,
                                         std::span<const Tensor> plain) {
  Run machine(*this, wiring, narrow, mode, visit, plain);
  execute(wiring.graph(), machine);
  return collect<HostTensor>(wiring.graph().outputs(), [&](Id id) { return machine.read(id); });
}

std::vector<Tensor> MixedRunner::plain_values(const Wiring& wiring) {
  std::vector<Tensor> values(wiring.graph().value_count());
  for (const Input& input : wiring.graph().inputs()) values[input.id] = weight_of(input).plain;
  run(wiring, NodeSet(wiring.results.size()), {},
      [&](Id id, const Tensor& value) { values[id] = value; });
  return values;
}

DryRun::DryRun(const Network& network, const std::set<std::string>& halves,
               const std::shared_ptr<Engine>& engine) {
  std::vector<NodePrecision> nodes;
  const Wiring wiring(network, nodes);
  MixedRunner runner(engine);
  outputs = runner.run(wiring, NodeSet(nodes.size()), {}, [&](Id id, const Tensor& value) {
    if (!wiring.is_stored[id]) return;
    const HostTensor result = value.read();
    const bool is_empty =
        lacks_numbers(result, std::ranges::count(wiring.graph().outputs(), id) > 0);
    if (is_empty && !without_numbers) without_numbers = wiring.name_of(id);
    flaws += is_empty || has_a_float(result, [](float x) { return std::isnan(x); }) ? 1 : 0;
  });
  flaws += std::ranges::count_if(outputs, has_non_finite);
  if (halves.empty()) return;

  const auto narrow =
      collect<bool>(nodes, [&](const NodePrecision& node) { return halves.contains(node.name); });
  overflow = first_overflow(runner, wiring, nodes, narrow);
  if (overflow && !range_changes_outputs(runner, wiring, narrow)) overflow.reset();
  flaws += overflow ? 1 : 0;
}

}  // namespace lockstep::fuzz
