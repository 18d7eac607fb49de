#include "fuzz/precision/mixed_run.h"

#include "common/base/collect.h"
#include "common/graph/executor.h"
#include "fuzz/precision/narrow_sums.h"

namespace lockstep::fuzz {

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

}  // namespace lockstep::fuzz
