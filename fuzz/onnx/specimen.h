#pragma once

#include "fuzz/judge/model_engine.h"
#include "fuzz/onnx/forms.h"

namespace lockstep::fuzz {

using lowering::Doubles;
using lowering::Transcript;
using ModelValue = ModelGraph::Output;

/// A case's model with its inputs, read to the letter.
class Specimen {
 public:
  struct Alternative {
    lowering::Reading reading;
    /// Null if the model then has no meaning.
    std::shared_ptr<const Transcript> transcript;
  };

  /// `folder` works out shapes, and must outlive this. Throws InvalidArgument or FileError.
  Specimen(const Case& test_case, Engine& folder);

  const lowering::Definition& definition() const { return definition_; }
  const std::vector<lowering::Node>& nodes() const { return definition_.body.nodes; }
  /// Those that a run is given.
  const std::vector<Input>& inputs() const { return inputs_; }
  const Transcript& transcript() const { return transcript_; }
  /// Those that make a difference to it.
  const std::vector<Alternative>& other_readings() const;
  /// Whether another reading makes it break a rule of ONNX that it keeps by the first.
  bool may_be_invalid() const;
  /// Whether it also keeps the rules of ONNX that we could do without.
  bool is_strictly_valid() const { return read_as({.is_strict = true}) != nullptr; }
  /// As our own engines run it.
  ModelGraph imported(Doubles doubles = Doubles::kept) const;
  /// Throws InvalidArgument if our own engines would refuse it, or a guard is false.
  void check_guards() const;

  /// An output of some node. Throws InvalidArgument if there is none.
  const ModelValue& value(const std::string& name) const;
  /// The place among the nodes of the one that gives a value, if one does.
  std::optional<std::size_t> maker_of(const std::string& name) const;
  Names outputs() const { return collect<std::string>(definition_.body.outputs, &Port::name); }

  /// For its outputs, and then the `exposed` values.
  ModelCall call(const Names& exposed = {}) const;

 private:
  std::shared_ptr<const Transcript> read_as(const lowering::Reading& reading) const;
  Port port_for(const std::string& name) const;

  Engine& folder_;
  std::string file_;
  /// A case's own nodes have only `float32` values, and are judged to that precision.
  Doubles doubles_;
  Dict settings_;
  lowering::Definition definition_;
  std::vector<Input> inputs_;
  Transcript transcript_;
  ByName<std::size_t> values_;
  ByName<std::size_t> makers_;
  mutable std::optional<std::vector<Alternative>> other_readings_;
};

/// Throws InvalidArgument or FileError unless every engine could be given the case's model.
void check_model(const Case& test_case, Engine& folder);

/// An integer beyond `int32` becomes the nearest one, as in a transcript. Throws InvalidArgument.
Listed tensor_from(const RawTensor& raw);

}  // namespace lockstep::fuzz
