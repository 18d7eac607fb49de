#pragma once

#include <set>

#include "fuzz/case/case.h"
#include "fuzz/record/precision.h"

namespace lockstep::fuzz {

/// A model or a case on one sample of its inputs. It is made of nodes, and they of steps.
struct Network {
  struct Node {
    std::string name;
    std::string op;
    bool is_fixed = false;
  };

  /// Each step is a node, and each input a weight. Throws InvalidArgument for an invalid step.
  static Network of(const Graph& graph);
  /// With an edited copy of its graph, in which each value still has its name.
  Network with_graph(Graph edited, std::vector<Node> edited_nodes) const;

  /// It has outputs, and only steps that compute.
  Graph graph;
  /// For each step.
  std::vector<Node> nodes;
  /// By id: what the user calls each weight and each input. Other constants belong to a lowering,
  /// and are never rounded.
  std::map<Id, std::string> weights;
  std::map<Id, std::string> inputs;
  /// The outputs that are false where the inputs are invalid, as for an index out of range.
  std::vector<Id> guards;
  /// The names of the weights that the model stores as integers, whatever becomes of its floats.
  std::set<std::string> integer_weights;
};

/// By node.
using NodeSet = std::vector<bool>;

/// A network, with its nodes numbered as in a list that all samples share.
class Wiring {
 public:
  static constexpr int no_node = -1;

  /// Adds to `nodes` those that are new.
  Wiring(const Network& sample, std::vector<NodePrecision>& nodes);

  const Graph& graph() const { return network.graph; }
  /// These nodes, and all whose results depend on theirs.
  NodeSet with_followers(NodeSet nodes) const;
  /// The user's name for a value.
  const std::string& name_of(Id value) const;

  const Network& network;
  // By id.
  std::vector<int> maker;
  /// Whether it is a float that passes between nodes, and so one that an engine stores.
  std::vector<bool> is_stored;
  // By node.
  std::vector<std::set<Id>> operands;
  std::vector<std::set<Id>> results;
};

}  // namespace lockstep::fuzz
