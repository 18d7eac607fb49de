#include "common/onnx/stages.h"

#include "common/onnx/importer.h"

namespace lockstep::lowering {

std::optional<Stages> stages_of(const Definition& model) {
  const Body& body = model.body;
  // What depends on no input stays with each part, as it may hold 64-bit values.
  std::set<std::string> varying;
  std::set<std::string> late;
  for (const Port& port : body.inputs) varying.insert(port.name);
  Stages stages{model, model};
  stages.head.body.outputs.clear();
  stages.head.declares_outputs = false;
  stages.tail.body.nodes.clear();
  std::set<std::string> early;
  for (const Node* node : needed_nodes(body)) {
    const std::set<std::string> uses = uses_of(*node);
    const auto uses_any = [&](const std::set<std::string>& names) {
      return std::ranges::any_of(
          uses, [&](const auto& use) { return !use.empty() && names.contains(use); });
    };
    const bool varies = uses_any(varying);
    // Only tensors can pass between the parts.
    const bool may_give_others = node->op.find("Sequence") != std::string::npos ||
                                 node->op.starts_with("Optional") || node->op == "Loop";
    const bool is_late = varies && (selects(node->op) || may_give_others || uses_any(late));
    if (varies) varying.insert(node->outputs.begin(), node->outputs.end());
    if (varies) (is_late ? late : early).insert(node->outputs.begin(), node->outputs.end());
    if (is_late || !varies) stages.tail.body.nodes.push_back(*node);
  }

  std::set<std::string> wanted;
  for (const Node& node : stages.tail.body.nodes) wanted.merge(uses_of(node));
  for (const Port& port : body.outputs) wanted.insert(port.name);
  for (const std::string& name : early) {
    if (name.empty() || !wanted.contains(name)) continue;
    stages.head.body.outputs.push_back({name});
    stages.tail.body.inputs.push_back({name});
  }
  if (late.empty() || stages.head.body.outputs.empty()) return std::nullopt;
  std::erase_if(stages.tail.body.inputs,
                [&](const Port& port) { return !wanted.contains(port.name); });
  return stages;
}

}  // namespace lockstep::lowering
