#pragma once

#include <lockstep/graph.h>

namespace lockstep {

/// A model as a graph, for inputs of certain shapes.
struct ModelGraph {
  /// Gives the values of an input.
  using InputReader = std::function<Graph::Listed(const std::string& name)>;

  struct Output {
    std::string name;
    ElementType type;
    Graph::Id value;
    /// For an output of 64 bits: its values, if the graph gives only the nearest ones.
    std::shared_ptr<const std::vector<long double>> true_values;
  };

  struct Node {
    std::string op;
    /// Whether the model's format has no form of it in another float type.
    bool has_fixed_type = false;
    /// Whether it is a `Pow` of 2.
    bool is_square = false;
    /// That of its first result.
    ElementType type = ElementType::float32;
  };

  /// Throws InvalidArgument, naming the node, if a guard is false.
  void check_guards(const std::function<HostTensor(Graph::Id)>& read) const;

  /// Its inputs have the model's names.
  Graph graph;
  /// In the model's order.
  std::vector<Output> outputs;
  /// Further outputs of the graph. The results are right only if each of these is true.
  std::vector<Graph::Id> guards;
  /// Those among them that are false where other values give other shapes, as in `NonZero`. Such
  /// values need an import of their own.
  std::vector<Graph::Id> size_guards;
  /// The error message for each guard that is false.
  std::map<Graph::Id, std::string> guard_errors;
  /// The model's name for the node of each step, by the name of that step's result.
  std::map<std::string, std::string> nodes;
  /// The model's name for each constant that comes from its own, and not from a lowering.
  std::map<std::string, std::string> weights;
  /// The nodes that were imported, and the types of their values, by the model's names.
  std::map<std::string, Node> sources;
  std::map<std::string, ElementType> types;
  /// The inputs whose values decided a shape or a branch. The graph is only for those values.
  std::map<std::string, Graph::Listed> deciding;
  /// Whether the import has computed steps on 64-bit values itself.
  bool has_host_steps = false;
  /// The `If` nodes that left a branch out because of the values of an input.
  std::vector<std::string> untaken;
  /// A sentence for each output whose declared shape or type is not the computed one.
  std::vector<std::string> misdeclared;
};

}  // namespace lockstep
