#pragma once

// Shrinks a model toward the plainest use of as few ops as can be.

#include "common/base/text.h"
#include "fuzz/onnx/model.h"
#include "fuzz/shrink/shrink.h"

namespace lockstep::fuzz {

/// The result holds its nodes itself. For a model in a file, it starts from the finding's nodes.
Shrunk shrink_model(const Check& check, const Case& test_case, const Finding& finding,
                    const ShrinkOptions& options);

/// Tries edits of the smallest model so far.
class ModelEditor {
 public:
  explicit ModelEditor(Shrinker& shrinker) : shrinker_(shrinker) { refresh(); }

  /// Each of these changes once an edit is kept.
  const OnnxModel& model() const { return *model_; }
  const ModelParts& parts() const { return model_->parts(); }
  const ByName<Listed>& true_values();
  /// The names of the inputs and of the constants.
  Names tensors() const;

  /// An edit may break a rule, or throw InvalidArgument.
  bool attempt(const std::function<void(ModelParts&)>& edit);

 private:
  void refresh();

  Shrinker& shrinker_;
  std::optional<OnnxModel> model_;
  std::optional<ByName<Listed>> true_values_;
  /// Whether the first model keeps even the rules that our lowerings could do without.
  std::optional<bool> is_strict_;
};

/// Whether `holds` for each node that takes the value, with the position at which it does.
bool all_uses(const ModelParts& parts, const std::string& name,
              const std::function<bool(const Node&, std::size_t)>& holds);

void simplify_declarations(ModelEditor& editor);
void shrink_shapes(ModelEditor& editor);
void simplify_values(ModelEditor& editor);

}  // namespace lockstep::fuzz
