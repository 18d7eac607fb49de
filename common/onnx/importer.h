#pragma once

#include "common/import/reference_graph.h"
#include "common/onnx/ambiguities.h"
#include "common/onnx/definition.h"

namespace lockstep::lowering {

constexpr std::int64_t newest_opset = 27;

/// Whether the op has a lowering, or is one of the model's functions.
bool is_known(const Definition& model, const std::string& op);
/// The results of the body's own nodes whose ops are not known.
std::vector<std::string> unknown_results(const Definition& model);
bool is_random(std::string_view op);
/// Whether its operands' values decide the shape of its result.
bool selects(std::string_view op);

/// The node's inputs, and the values that its branches take from outside.
std::set<std::string> uses_of(const Node& node);
/// The nodes that some output needs, in order of use. Any other node must not fail a run.
std::vector<const Node*> needed_nodes(const Body& body);

/// As `Model::import`, for a model that lacks nothing.
ModelGraph import_graph(const Definition& model, Engine& folder,
                        const std::vector<Graph::Input>& inputs, const Model::InputReader& read,
                        IdleNodes idle, Doubles doubles);

ReferenceGraph import_reference(const Definition& model, Engine& folder,
                                const std::vector<Graph::Input>& inputs, Doubles doubles,
                                const Interpretation& interpretation = {});

}  // namespace lockstep::lowering
