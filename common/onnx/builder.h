#pragma once

#include <unordered_map>

#include "common/onnx/importer.h"

namespace lockstep::lowering {

class Builder;

/// A value of the graph that is being built. A default one stands for an operand that is left out.
struct Wire {
  explicit operator bool() const { return builder != nullptr; }
  /// Throws InvalidArgument if it is left out.
  TensorSpec spec() const;
  Shape shape() const { return spec().shape; }
  int rank() const { return shape().rank(); }
  std::int64_t size(std::int64_t axis) const { return shape()[resolved(axis)]; }
  /// An axis, counted from the front. Throws InvalidArgument if there is none.
  int resolved(std::int64_t axis) const;
  bool is_float() const { return dtype_for(type) == DType::float32; }

  /// The same values, taken for another type that has the same dtype.
  Wire as(ElementType other) const { return {builder, id, other}; }
  /// A constant scalar of its type.
  Wire like(double value) const;
  /// An op with this as its one operand.
  Wire operator()(std::string_view op, const std::any& options = NoOptions{}) const;

  Builder* builder = nullptr;
  Graph::Id id = Graph::none;
  ElementType type = ElementType::float32;
};

using Wires = std::vector<Wire>;

/// Notes every step that lowering asks for, works out values where lowering needs them, and at the
/// end keeps what is neither constant nor unused. Its members throw InvalidArgument.
class Builder {
 public:
  Builder(Engine& folder, Model::InputReader read, std::optional<Reading> reading = {})
      : folder_(folder), read_(std::move(read)), reading_(std::move(reading)) {}

  /// Later steps belong to this node.
  void enter(std::string node) { node_names_.push_back(std::move(node)); }

  Wire input(const Graph::Input& given, ElementType type);
  Wire constant(const Constant& given);
  Wire constant(ElementType type, const Shape& shape,
                const std::function<double(std::int64_t index)>& value_at);
  /// The result has the type of the first operand with its dtype; or else is `float32`, `int64` or
  /// `bool`.
  Wire apply(std::string_view op, const Wires& operands, const std::any& options);
  /// The same values, from a step of the present node, unless they are constant.
  Wire as_own(const Wire& wire);
  /// Has a run fail unless all of `fits` is true.
  void guard(const Wire& fits);

  /// Whether it makes a transcript.
  bool is_literal() const { return reading_.has_value(); }
  bool is_strict() const { return reading_ && reading_->is_strict; }
  /// For where the answer makes a difference. Only a transcript ever takes the second reading.
  bool reads_otherwise(Question question);
  /// `usual`; in a transcript, each element may as well be that of `other`.
  Wire either(const Wire& usual, const Wire& other);

  /// Its values, now. The inputs that they come from become deciding ones.
  const HostTensor& known(const Wire& wire) { return *evaluate(wire.id); }
  bool is_constant(const Wire& wire) const { return notes_.at(wire.id).is_constant; }
  /// "" for an input.
  std::string op_behind(const Wire& wire) const {
    return graph_.maker_of(wire.id) == 0 ? "" : step_of(wire.id).op;
  }
  /// Throws unless its values are the true ones.
  void refuse_saturated(const Wire& wire) const;

  Transcript finish(const std::vector<Port>& ports, const Wires& outputs);

 private:
  struct Note {
    bool is_constant = false;
    bool is_saturated = false;
    /// Among `node_names_`.
    std::size_t node = 0;
    /// For a constant that is made from another node's: that node.
    std::optional<std::size_t> origin;
    /// Among the graph's inputs, for one of those.
    std::size_t input = 0;
    Graph::Listed values;
    /// For a step's result.
    ElementType type = ElementType::float32;

    std::size_t owner() const { return origin.value_or(node); }
  };

  Wire add_input(Graph::Input input, ElementType type, Note note);
  /// The values that `wanted` are made from, themselves too, in order. It looks no further back
  /// than those that `is_leaf`.
  std::vector<Graph::Id> sources_of(std::vector<Graph::Id> wanted,
                                    const std::function<bool(Graph::Id)>& is_leaf) const;
  const Graph::Listed& evaluate(Graph::Id value);
  /// For what is made from saturated values: whether any of them has come through.
  void settle_saturation(const Wire& wire);
  void count_known(const Shape& shape);
  Graph::Listed compute(Graph::Id value);
  const Graph::Step& step_of(Graph::Id value) const {
    return graph_.steps()[graph_.maker_of(value) - 1];
  }

  friend struct Wire;

  Engine& folder_;
  Model::InputReader read_;
  std::optional<Reading> reading_;
  std::map<std::string, Questions> met_;
  Wire undecided_;
  Graph graph_;
  std::vector<Note> notes_;
  std::vector<std::string> node_names_{""};
  /// The names of the model's inputs, which the graph here does not have.
  std::unordered_map<Graph::Id, std::string> input_names_;
  std::map<std::string, Graph::Listed> deciding_;
  std::vector<Graph::Id> guards_;
  std::int64_t known_elements_ = 0;
};

}  // namespace lockstep::lowering
