#include "fuzz/precision/network.h"

#include "common/base/text.h"

namespace lockstep::fuzz {

Network Network::of(const Graph& graph) {
  require(graph.invalid_step() == 0, "step {} is invalid: {}", graph.invalid_step(),
          graph.broken_rule());
  std::vector<Step> steps = graph.steps();
  std::erase_if(steps, [](const Step& step) { return !step.computes(); });
  Network network{{graph.inputs(), std::move(steps), graph.outputs(), graph.ops()}};
  if (graph.outputs().empty()) network.graph.add_final_outputs();
  for (const Step& step : network.graph.steps()) network.nodes.push_back({step.name, step.op});
  for (const Input& input : network.graph.inputs()) network.weights[input.id] = input.name;
  return network;
}

Network Network::with_graph(Graph edited, std::vector<Node> edited_nodes) const {
  Network network{std::move(edited), std::move(edited_nodes)};
  const auto renumbered = [&](Id id) { return network.graph.id_of(graph.name_of(id)); };
  for (const auto& [id, name] : weights) network.weights[renumbered(id)] = name;
  for (const auto& [id, name] : inputs) network.inputs[renumbered(id)] = name;
  network.guards = collect<Id>(guards, renumbered);
  network.integer_weights = integer_weights;
  return network;
}

Wiring::Wiring(const Network& sample, std::vector<NodePrecision>& nodes)
    : network(sample), maker(graph().value_count(), no_node), is_stored(graph().value_count()) {
  std::unordered_map<std::string, int> numbers;
  for (const NodePrecision& node : nodes) numbers.emplace(node.name, numbers.size());
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    const Network::Node& node = network.nodes[i];
    const auto [entry, is_new] = numbers.emplace(node.name, nodes.size());
    if (is_new) nodes.push_back({.name = node.name, .op = node.op, .is_fixed = true});
    maker[graph().steps()[i].result] = entry->second;
  }
  operands.resize(nodes.size());
  results.resize(nodes.size());

  const auto leaves_its_node = [&](Id value) {
    is_stored[value] = graph().spec_of(value).dtype == DType::float32;
    if (maker[value] != no_node) results[maker[value]].insert(value);
  };
  std::ranges::for_each(graph().outputs(), leaves_its_node);
  for (const Step& step : graph().steps()) {
    const int node = maker[step.result];
    for (const Id value : step.operands) {
      if (value == Graph::none || maker[value] == node ||
          (maker[value] == no_node && !network.weights.contains(value) &&
           !network.inputs.contains(value)))
        continue;
      leaves_its_node(value);
      if (is_stored[value]) operands[node].insert(value);
    }
  }
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    const Id result = graph().steps()[i].result;
    const int node = maker[result];
    if (!network.nodes[i].is_fixed && (is_stored[result] || !operands[node].empty()))
      nodes[node].is_fixed = false;
  }
}

NodeSet Wiring::with_followers(NodeSet nodes) const {
  // Nodes that share a name are one, whose steps lie apart.
  for (NodeSet before; before != nodes;) {
    before = nodes;
    for (const Step& step : graph().steps()) {
      for (const Id value : step.operands) {
        if (value != Graph::none && maker[value] != no_node && nodes[maker[value]])
          nodes[maker[step.result]] = true;
      }
    }
  }
  return nodes;
}

const std::string& Wiring::name_of(Id value) const {
  if (maker[value] != no_node) return network.nodes[graph().maker_of(value) - 1].name;
  return network.weights.contains(value) ? network.weights.at(value) : network.inputs.at(value);
}

}  // namespace lockstep::fuzz
