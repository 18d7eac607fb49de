#pragma once

#include "common/onnx/definition.h"
#include "common/onnx/reading.h"

namespace lockstep::lowering {

constexpr std::int64_t newest_opset = 27;

/// What becomes of `float64`.
enum class Doubles : std::uint8_t {
  /// A node is refused if `float32` would not give its true result.
  kept,
  /// It is taken for `float32`. This is for judging, never for a result that a user is given.
  as_floats
};

/// The node's inputs, and the values that its branches take from outside.
std::set<std::string> uses_of(const Node& node);
/// The nodes that some output needs, in order of use. Any other node must not fail a run.
std::vector<const Node*> needed_nodes(const Body& body);

/// As `Model::import`, for a model that lacks nothing.
ModelGraph import_graph(const Definition& model, Engine& folder,
                        const std::vector<Graph::Input>& inputs, const Model::InputReader& read,
                        IdleNodes idle, Doubles doubles);

/// A model, read to the letter. Its outputs are every value that a node of its own graph gives.
struct Transcript : ModelGraph {
  /// That of each step's result.
  std::vector<ElementType> step_types;
  /// Those that made a difference, by node.
  std::map<std::string, Questions> met;
  /// A `bool` input that stands for both its values, where each element may go either way.
  Graph::Id undecided = Graph::none;
};

Transcript transcribe(const Definition& model, Engine& folder,
                      const std::vector<Graph::Input>& inputs, Doubles doubles,
                      const Reading& reading = {});

}  // namespace lockstep::lowering
