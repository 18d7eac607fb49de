#pragma once

#include <algorithm>

#include <lockstep/graph.h>

#include "common/base/codecs.h"

namespace lockstep::fuzz {

using Id = Graph::Id;
using Input = Graph::Input;
using Step = Graph::Step;
using Fill = Graph::Fill;
using Ramp = Graph::Ramp;
using Random = Graph::Random;
using Listed = Graph::Listed;
template <class T>
using ByName = std::map<std::string, T, std::less<>>;
using Names = std::vector<std::string>;
/// The numbers of some steps, in order.
using Region = std::vector<std::int64_t>;

/// The setting that has a case run compiled too, and what the path of each pass starts with.
constexpr std::string_view compile_setting = "compile";
constexpr std::string_view pass_prefix = "pass.";

inline bool is_pass(std::string_view path) { return path.starts_with(pass_prefix); }

/// ONNX's ops start with a capital, and ours never do.
inline bool is_onnx_op(std::string_view name) {
  name.remove_prefix(name.rfind('.') + 1);  // It may start with its domain.
  return !name.empty() && name[0] >= 'A' && name[0] <= 'Z';
}

/// An answer from outside, checked on top of the reference.
struct KnownAnswer {
  Shape shape;
  std::optional<DType> dtype;
  std::vector<double> values;
  double rtol = 0;
  double atol = 0;
};

struct Expectations {
  /// By the value's name.
  ByName<KnownAnswer> answers;
  bool error = false;
  /// Changes from after the inputs exist to after the last step.
  std::optional<std::int64_t> tensors;
  std::optional<std::int64_t> bytes;
  /// For each engine, the kernel paths that it must take.
  ByName<std::vector<std::string>> paths;
};

/// An ONNX model as a case file states it. docs/case-files.md has the format.
struct StatedModel {
  /// The member `onnx`. It has nodes, or the path of a `file`.
  Dict json;
  /// The member `inputs`: the model's inputs, and beside nodes also its constants.
  std::vector<Input> tensors;
};

/// How reports name a step.
struct Label {
  std::int64_t number = 0;
  std::string op;
  /// In a model, the name of the step's node.
  std::string node;
};

struct Case {
  /// Step 0 is the inputs.
  Label label_of(std::int64_t step) const;
  /// Whether a value lies within a node, where a backend can neither show it nor be given it.
  bool is_internal(Id value) const { return labels && !labels->contains(graph.name_of(value)); }
  /// Whether it holds a model's nodes itself, and not the path of a file.
  bool has_nodes() const { return model && model->json.find("file") == nullptr; }
  /// Whether it keeps only some values, and the others go unseen.
  bool hides_values() const { return !graph.outputs().empty(); }

  // Each of these expects only what still follows from the graph, and shares its weights.

  /// With edited copies of its parts. If it hides values, it still keeps its final results.
  Case with(std::vector<Input> inputs, std::vector<Step> steps) const;
  /// With every value kept, and so seen.
  Case exposed() const;
  /// To be run step by step; and to be run compiled, keeping only its outputs or final results.
  Case uncompiled() const;
  Case compiled() const;
  /// The first `count` steps.
  Case prefix(std::size_t count) const;
  /// The steps of `earlier`, under other names, and then these.
  Case after(const Case& earlier) const;
  /// Only the region's steps, on the inputs that `input_for` gives for their other operands.
  Case part(const Region& region, const std::function<Input(Id)>& input_for) const;

  std::string name;
  std::string note;
  Dict settings;
  Graph graph;
  Expectations expect;
  /// Has each step timed and listed, and the checking go on after a wrong one. No file holds this.
  bool is_network = false;

  /// The model that the graph is, or will be, imported from. No edited copy has it.
  std::shared_ptr<const StatedModel> model;
  /// For each output of that model, the name of its value in the graph.
  ByName<std::string> outputs;
  /// Set if the backend runs nodes, and the steps only say what those compute. It has the node of
  /// each value that the model names.
  std::shared_ptr<const ByName<Label>> labels;
};

/// A digest goes by values, so it does not matter how a file spells them or orders its keys.
/// Baselines store it, so it must never change.
std::string digest_of(const Case& test_case);
std::string digest_of(std::string_view bytes);

/// With its keys in order.
Dict sorted(const Dict& members);

}  // namespace lockstep::fuzz
