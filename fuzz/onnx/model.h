#pragma once

#include "common/onnx/importer.h"
#include "fuzz/generate/values.h"

namespace lockstep::fuzz {

using lowering::Constant;
using lowering::Definition;
using lowering::Doubles;
using lowering::Node;
using lowering::ReferenceGraph;
using ModelValue = ModelGraph::Output;

/// A model, and the inputs that a run of it is given.
struct ModelParts {
  /// Without the nodes, constants and inputs that no output needs.
  void prune();
  /// Has the tensor stand for the value of that name, as a constant or as an input.
  void set_tensor(const std::string& name, const Constant& tensor, bool is_constant);
  /// The input or the constant of that name, if there is one.
  std::optional<Constant> tensor(const std::string& name) const;
  bool is_constant(const std::string& name) const {
    return definition.body.constants.contains(name);
  }
  /// The inputs, and the values that depend on their elements.
  std::set<std::string> varying_values() const;

  Definition definition;
  std::vector<Input> inputs;
};

// Between a case file's form of a model and the importer's. Each function throws InvalidArgument.

/// The outputs have only names. Throws FileError too, for a model in a file.
ModelParts read_model(const StatedModel& stated);
/// For a model without functions.
Case case_with_nodes(const ModelParts& model);
/// `tensor_named` is for an attribute that is a tensor.
lowering::Attributes attributes_from(
    const Dict& attrs, const std::function<Constant(const std::string&)>& tensor_named);

/// A case's model, and what it means.
class OnnxModel {
 public:
  /// Throws InvalidArgument or FileError.
  explicit OnnxModel(const StatedModel& stated);

  /// Empty if the case holds the nodes itself.
  const std::string& file() const { return file_; }
  const ModelParts& parts() const { return parts_; }
  const std::vector<Node>& nodes() const { return parts_.definition.body.nodes; }
  /// With the nodes of its functions in the place of their calls.
  ModelParts without_functions() const;

  /// The graph that our own engines run.
  ModelGraph imported(std::optional<Doubles> doubles = {}) const;
  /// Throws InvalidArgument if our own engines would refuse the model, or a guard is false.
  void check_guards() const;

  /// The graph that other engines are held to, by each interpretation of ONNX's text that makes a
  /// difference to the model. The first is the one that our engines follow. Null after the last.
  const ReferenceGraph* reference(std::size_t number = 0) const;
  /// The first of those, for an edited copy of its parts.
  ReferenceGraph reference_of(const ModelParts& parts) const {
    return import_reference(parts.definition, *folder_, parts.inputs, doubles_);
  }
  /// Whether the model also keeps the rules of ONNX that our lowerings could do without.
  bool is_strictly_valid() const { return interpreted({.is_strict = true}) != nullptr; }
  /// Whether another interpretation makes it break a rule of ONNX that it keeps by the first.
  bool may_be_invalid() const;

  /// A result of some node. Throws InvalidArgument if there is none of that name.
  const ModelValue& value(const std::string& name) const;
  /// The same as an output. Its sizes are left open, as they may depend on the interpretation.
  Port port_for(const std::string& name) const;
  /// Each result of a node, computed in float64 and then rounded to its dtype.
  ByName<Listed> true_values() const;
  /// The bytes of a file with these parts of the model.
  std::string serialised(ModelParts parts) const;

 private:
  struct Alternative {
    lowering::Interpretation interpretation;
    /// Null if the model then has no meaning.
    std::shared_ptr<const ReferenceGraph> graph;
  };

  std::shared_ptr<const ReferenceGraph> interpreted(
      const lowering::Interpretation& interpretation) const;
  const std::vector<Alternative>& alternatives() const;

  std::string file_;
  ModelParts parts_;
  /// A case's own nodes have only `float32` values, and are checked to that precision.
  Doubles doubles_;
  /// It works out shapes and constants.
  std::shared_ptr<Engine> folder_;
  mutable std::optional<ReferenceGraph> reference_;
  mutable ByName<std::size_t> values_;
  mutable std::optional<std::vector<Alternative>> alternatives_;
};

/// The case with the graph that our engines run for its model, if it has one.
Case with_graph(Case test_case);
/// The same for a graph that has been imported already.
Case with_graph(Case test_case, const ModelGraph& imported);
/// A case for the model in a file, as yet without its graph. `given` is as in Definition.
Case case_for_file(const std::string& path, std::vector<Input> inputs,
                   const ByName<Constant>& given = {});
/// Throws InvalidArgument or FileError unless every engine could be given the case's model.
void check_model(const Case& test_case);

/// Whether an op takes data of any rank at a position.
bool takes_any_rank(std::string_view op, std::size_t position);
/// What sets a model apart from the plainest use of its ops: `Conv.auto_pad=SAME_LOWER`,
/// `MatMul.1=vector`. A shrunk model needs each of them, so they tell the causes of findings apart.
Names traits_of(const OnnxModel& model);

}  // namespace lockstep::fuzz
