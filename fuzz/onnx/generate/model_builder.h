#pragma once

#include "common/onnx/site.h"
#include "fuzz/generate/values.h"
#include "fuzz/onnx/generate/generator.h"
#include "fuzz/onnx/model.h"

namespace lockstep::fuzz::onnx_models {

/// A value of a model. One that is left out has no name.
struct Var : lowering::Wire {
  Dims dims() const { return shape(); }

  std::string name;
};

using Vars = std::vector<Var>;

class ModelBuilder;

/// A node that is being put together. Chained calls draw in their order.
class NodeBuilder {
 public:
  NodeBuilder(ModelBuilder& model, std::string op, Vars inputs)
      : model_(model), op_(std::move(op)), inputs_(std::move(inputs)) {}

  NodeBuilder& with(std::string_view attribute, Value value);
  NodeBuilder& with(std::string_view attribute, const Dims& values) {
    return with(attribute, Value::list_of(values));
  }
  /// One of the choices, or else nothing, from that opset on.
  NodeBuilder& maybe(std::string_view attribute, const List& choices, std::int64_t since = 1);
  /// Either true or false, or else nothing.
  NodeBuilder& flag(std::string_view attribute, std::int64_t since = 1) {
    return maybe(attribute, {0, 1, 1}, since);
  }
  /// Always if it differs from the default, and else now and then.
  NodeBuilder& stating(std::string_view attribute, const Value& value, const Value& usual);
  NodeBuilder& stating(std::string_view attribute, const Dims& values, std::int64_t usual);
  /// Any input before `position` that has not been given is left out.
  NodeBuilder& input(std::size_t position, const Var& value);
  /// A list of integers, which became an input in the opset `since`.
  NodeBuilder& list(std::string_view attribute, std::size_t position, std::int64_t since,
                    const Dims& values);

  /// Adds the node. Gives its first output, or all.
  Var add() { return add_with(1)[0]; }
  Vars add_with(std::size_t outputs);

 private:
  ModelBuilder& model_;
  std::string op_;
  Vars inputs_;
  Dict attributes_;
};

/// A model that grows node by node. Each is lowered as it is added, which gives its shapes and
/// proves it valid. Members throw InvalidArgument for what does not fit.
class ModelBuilder : public ShapeRng {
 public:
  ModelBuilder(const ModelConfig& config, const rc::Random& random);

  std::int64_t opset() const { return opset_; }
  bool may_use(const std::string& op) const;
  bool may_use(ElementType type) const;
  /// Whether the model's first tensor has wide or special values.
  bool has_odd_values() const { return mode_.has_value(); }

  // Choices.

  /// Of an axis; and of an axis of channels. Both follow the model's scale.
  std::int64_t size();
  std::int64_t channels();
  Dims shape(int rank);
  /// One that broadcasts to `shape`, or that it broadcasts to in part.
  Dims shape_within(const Dims& shape);
  Dims shape_around(const Dims& shape);
  /// At least one, and each once.
  Dims axes(int rank);
  Dims permutation(int rank);

  // Tensors. Each is now and then constant where it is usually given to a run, or the reverse.

  /// The data that the model starts from.
  Var subject(ElementType type, const Dims& shape, Domain domain) {
    return data(type, shape, domain, mode_);
  }
  Var data(ElementType type, const Dims& shape, Domain domain = {},
           std::optional<ValueMode> mode = {});
  Var weights(ElementType type, const Dims& shape, Domain domain = {-2, 2});
  Var parameter(ElementType type, const Dims& shape, const std::vector<double>& values);
  Var list(const Dims& values, ElementType type = ElementType::int64);
  Var scalar(ElementType type, double value) { return parameter(type, {}, {value}); }
  /// Floats to add to scores, which leave some of them out.
  Var mask(ElementType type, const Dims& shape);
  /// An earlier value of that type and shape, or else new data or weights.
  Var partner(ElementType type, const Dims& shape, Domain domain = {});
  /// Any earlier value of the nodes' own; one that is left out if there is none.
  Var earlier() { return values_.empty() ? Var() : pick(values_); }
  /// Whether each of its elements is in the domain.
  bool lies_in(const Var& value, Domain domain);

  NodeBuilder node(std::string op, Vars inputs) {
    return {*this, std::move(op), std::move(inputs)};
  }
  Var apply(std::string op, Vars inputs) { return node(std::move(op), std::move(inputs)).add(); }
  /// Of two operands, in either order.
  Var commuted(std::string op, const Var& a, const Var& b) {
    return apply(std::move(op), coin() ? Vars{a, b} : Vars{b, a});
  }
  Var transposed(const Var& x, const Dims& order) {
    return node("Transpose", {x}).with("perm", order).add();
  }
  /// For an attribute that is a tensor.
  Value tensor_attribute(const Constant& values);
  /// An `If` whose branches have the nodes that each function adds.
  Var branching(const Var& condition, const std::function<Var()>& then,
                const std::function<Var()>& otherwise);

  /// False if `adding` throws InvalidArgument, and then it has added no node.
  bool attempt(const std::function<void()>& adding);
  const std::vector<Node>& nodes() const { return body_.nodes; }
  /// Nothing if a value of the model is undefined, or does not fit our engines.
  std::optional<Case> finish();

 private:
  friend class NodeBuilder;

  enum class Scale : std::uint8_t { tiny, medium, real };

  Vars add_node(const std::string& op, const Vars& inputs, const Dict& attributes,
                std::size_t outputs);
  Var tensor(const Constant& values, bool is_constant);
  Constant drawn(ElementType type, const Dims& shape, Domain domain,
                 std::optional<ValueMode> mode = {});

  const ModelConfig& config_;
  std::shared_ptr<Engine> folder_;
  lowering::Builder builder_;
  std::int64_t opset_;
  Scale scale_;
  /// The chances that a tensor takes the other role, that an input's axis is dynamic, and that a
  /// constant is a node. In most models each is 0.
  double role_change_;
  double dynamic_axis_;
  double constant_node_;
  /// If set, most axes have this size, so that an axis mistaken for another breaks no shape.
  std::optional<std::int64_t> usual_size_;
  std::optional<ValueMode> mode_;

  ModelParts made_;
  lowering::Body& body_ = made_.definition.body;
  ByName<Constant> attribute_tensors_;
  /// Those that a later node may take.
  Vars values_;
  int names_ = 0;
};

}  // namespace lockstep::fuzz::onnx_models
