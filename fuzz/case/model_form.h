#pragma once

// An ONNX model as a case holds it. docs/case-files.md has the format.

#include "common/base/codecs.h"

namespace lockstep::fuzz {

template <class T>
using ByName = std::map<std::string, T, std::less<>>;
using Names = std::vector<std::string>;

struct ModelNode {
  std::string op;
  /// "" for one that is left out.
  Names in;
  Names out;
  Dict attrs;

  bool operator==(const ModelNode&) const = default;

  static void fields(auto& self, auto field) {
    field("op", self.op, required);
    field("in", self.in);
    field("out", self.out, required);
    field("attrs", self.attrs);
  }
};

/// Its tensors are the case's inputs.
struct ModelForm {
  /// For a model as it is shipped, in the place of all the rest. The case's graph is its import.
  std::string file;

  std::int64_t opset = 0;
  std::vector<ModelNode> nodes;
  Names outputs;
  /// The tensors that the model holds. The others are given to each run.
  Names constants;
  /// ONNX's type for a tensor, where that is not its dtype.
  ByName<std::string> types;
  /// For a tensor with dynamic axes, a name for each axis; "" for a fixed one.
  ByName<Names> dynamic;

  bool operator==(const ModelForm&) const = default;

  LOCKSTEP_FIELDS(file, opset, nodes, outputs, constants, types, dynamic)
};

/// As JSON, without the members that are empty.
template <class Struct>
Dict stated_members(const Struct& whole) {
  Dict members = encode(whole).as_dict();
  const Value blank = encode(Struct());
  for (const auto& [key, unset] : blank.as_dict()) {
    if (members.at(key) == unset) members.erase(key);
  }
  return members;
}

/// ONNX's ops start with a capital, and ours never do.
inline bool is_onnx_op(std::string_view name) {
  return !name.empty() && name[0] >= 'A' && name[0] <= 'Z';
}

}  // namespace lockstep::fuzz
