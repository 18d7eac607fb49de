#pragma once

#include "fuzz/conversion/alignment.h"

namespace lockstep::fuzz {

struct Blame {
  /// Null if the stretch only hands on an input or a constant.
  const Node* node = nullptr;
  /// How that node is unlike the original's, or "".
  std::string evidence;
};

/// The nodes that give these values, in order, but for constants and the arithmetic of shapes.
std::vector<const Node*> nodes_of(const ModelRun& run, const std::set<Id>& values);

/// The node of the converted model that is most likely to be why the stretch differs. That is one
/// whose scale, constant or attribute is unlike the original's. Without such evidence, it is mostly
/// the last product.
Blame blame_for(const ModelPair& models, const Alignment& alignment, const JudgedStretch& slip);

/// For a stretch that agrees: the node whose quantised weights are all shifted, if there is one. A
/// result does not show that where its operand's rows sum to 0, as after a layer norm.
std::optional<Blame> shifted_weights_in(const ModelPair& models, const Stretch& stretch);

/// Whether each part is one node, with the same op and the same constants. If they differ, it is by
/// an attribute, which no other node can make up for.
bool are_twin_nodes(const ModelPair& models, const Stretch& stretch);

}  // namespace lockstep::fuzz
