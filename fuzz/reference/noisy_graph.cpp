#include "fuzz/reference/noisy_graph.h"

#include <cfloat>

#include "common/base/collect.h"
#include "common/base/split_mix.h"

namespace lockstep::fuzz {
namespace {

/// Equal values get equal noise, so they need a nudge of their own to change places.
Tensor with_ties_broken(Engine& engine, const Tensor& x, std::uint64_t seed, float scale) {
  if (x.dtype() != DType::float32) return x;
  HostTensor values = x.read();
  SplitMix numbers(seed);
  for (float& value : values.values<float>()) {
    const auto nudge = static_cast<float>(scale * (numbers.unit() - 0.5));
    if (std::isfinite(value)) value += nudge * (FLT_EPSILON * std::abs(value) + FLT_MIN);
  }
  return engine.upload(values);
}

}  // namespace

NoisyGraph::Node NoisyGraph::add(Entry entry) {
  const auto added = static_cast<Node>(nodes_.size());
  for (const Node operand : entry.operands) {
    entry.is_noisy |= is_noisy(operand);
    if (operand != Graph::none) nodes_[operand].last_use = added;
  }
  nodes_.push_back(std::move(entry));
  return added;
}

NoisyGraph::Node NoisyGraph::call(const Op& op, const std::vector<Node>& operands,
                                  const std::any& options) {
  const auto given =
      collect<Tensor>(operands, [&](Node x) { return x == Graph::none ? Tensor() : plain(x); });
  return add({engine_->run(op, given, options), &op, operands, options});
}

NoisyGraph::Node NoisyGraph::with(Node x, Noise noise) {
  for (std::vector<float>* sizes : {&noise.random, &noise.systematic}) {
    if (std::ranges::all_of(*sizes, [](float size) { return size == 0; })) *sizes = {};
  }
  if (noise.random.empty() && noise.systematic.empty() && noise.format == FloatFormat::float32)
    return x;
  return add({.plain = plain(x), .operands = {x}, .noise = std::move(noise), .is_noisy = true});
}

HostTensor NoisyGraph::sample(Node x, std::uint64_t seed, float scale, bool takes_jumps) const {
  std::vector<Tensor> drawn(x + 1);
  for (Node number = 0; number <= x; ++number) {
    const Entry& node = nodes_[number];
    auto operands = collect<Tensor>(
        node.operands, [&](Node each) { return each == Graph::none ? Tensor() : drawn[each]; });
    if (!node.is_noisy || (node.is_jump && !takes_jumps)) {
      drawn[number] = node.plain;
    } else if (node.op != nullptr) {
      if (node.op->name == "top_k_positions")
        operands[0] = with_ties_broken(*engine_, operands[0], seed, scale);
      drawn[number] = engine_->run(*node.op, operands, node.options);
    } else {
      HostTensor values = operands[0].read();
      const HostTensor plain_values = scale == 1 ? HostTensor() : node.plain.read();
      add_noise(node.noise, values.values<float>(),
                (scale == 1 ? std::as_const(values) : plain_values).values<float>(),
                seed * nodes_.size() + number, scale);
      if (number == x) return values;
      drawn[number] = engine_->upload(values);
    }
    for (const Node operand : node.operands) {
      if (operand != Graph::none && nodes_[operand].last_use == number) drawn[operand] = {};
    }
  }
  return drawn[x].read();
}

}  // namespace lockstep::fuzz
