#pragma once

// Shrinks a case with nodes toward the plainest use of as few ops as can be.

#include "common/base/text.h"
#include "fuzz/onnx/specimen.h"
#include "fuzz/search/shrink/shrink.h"

namespace lockstep::fuzz {

/// For a shipped model, it starts from the finding's nodes.
Shrunk shrink_model(const Check& check, const Case& test_case, const Finding& finding,
                    const ShrinkOptions& options, Engine& folder);

/// A case with nodes, taken apart.
struct Parts {
  explicit Parts(const Case& test_case)
      : model(test_case.model.value()), tensors(test_case.graph.inputs()) {}

  bool is_constant(const std::string& name) const {
    return std::ranges::count(model.constants, name) > 0;
  }
  /// Whether `holds` for each node that takes the value, with the position at which it does.
  bool all_uses(const std::string& name,
                const std::function<bool(const ModelNode&, std::size_t)>& holds) const;
  /// Whether any value and any rank would be as valid as its own.
  bool is_plain_data(const std::string& name) const;
  /// Gives a node's outputs as tensors, with these values, in its place.
  void cut(std::size_t node, const Specimen& specimen, const ByName<Listed>& values,
           bool as_constants);

  ModelForm model;
  std::vector<Input> tensors;
};

/// The smallest case so far. An edit may break a rule, or throw InvalidArgument.
class Shrinking {
 public:
  using Edit = std::function<void(Parts&)>;

  virtual ~Shrinking() = default;

  /// Each of these changes once an edit is kept.
  virtual const Parts& parts() const = 0;
  virtual const Specimen& specimen() const = 0;
  /// Keeps the edit if it changes something, and the same fault shows.
  virtual bool attempt(const Edit& edit) = 0;
};

void drop_nodes(Shrinking& shrinking);
void simplify_nodes(Shrinking& shrinking);
void simplify_declarations(Shrinking& shrinking);
void shrink_shapes(Shrinking& shrinking);
void simplify_values(Shrinking& shrinking);

/// Whether an op takes data of any rank at a position.
bool takes_any_rank(std::string_view op, std::size_t position);

}  // namespace lockstep::fuzz
