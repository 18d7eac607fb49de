#pragma once

#include "common/onnx/site.h"
#include "fuzz/onnx/forms.h"
#include "fuzz/onnx/generate/generator.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz::drafting {

/// A value of a draft. One that is left out has no name.
struct Edge : lowering::Wire {
  Dims dims() const { return shape(); }

  std::string name;
};

using Edges = std::vector<Edge>;

class Draft;

/// A node that is being put together. Chained calls draw in their order.
class NodeDraft {
 public:
  NodeDraft(Draft& draft, std::string op, Edges inputs)
      : draft_(draft), op_(std::move(op)), inputs_(std::move(inputs)) {}

  NodeDraft& with(std::string_view attribute, Value value);
  NodeDraft& with(std::string_view attribute, const Dims& values) {
    return with(attribute, Value::list_of(values));
  }
  /// One of the choices, or else nothing, from that opset on.
  NodeDraft& maybe(std::string_view attribute, const List& choices, std::int64_t since = 1);
  /// Either true or false, or else nothing.
  NodeDraft& flag(std::string_view attribute, std::int64_t since = 1) {
    return maybe(attribute, {0, 1, 1}, since);
  }
  /// Always if it differs from the default, and else now and then.
  NodeDraft& stating(std::string_view attribute, const Value& value, const Value& usual);
  NodeDraft& stating(std::string_view attribute, const Dims& values, std::int64_t usual);
  /// Any input before `position` that has not been given is left out.
  NodeDraft& input(std::size_t position, const Edge& value);
  /// A list of integers, which became an input in the opset `since`.
  NodeDraft& list(std::string_view attribute, std::size_t position, std::int64_t since,
                  const Dims& values);

  /// Adds the node. Gives its first output, or all.
  Edge add() { return add_with(1)[0]; }
  Edges add_with(std::size_t outputs);

 private:
  Draft& draft_;
  std::string op_;
  Edges inputs_;
  Dict attributes_;
};

/// A model that grows node by node. Each is lowered as it is added, which gives its shapes and
/// proves it valid. Members throw InvalidArgument for what does not fit.
class Draft : public Dice {
 public:
  Draft(const ModelAim& aim, const rc::Random& random);

  std::int64_t opset() const { return opset_; }
  bool may_use(const std::string& op) const;
  bool may_use(ElementType type) const;

  // Choices.

  /// Of an axis; and of an axis of channels. Both follow the model's scale.
  std::int64_t size();
  std::int64_t channels();
  Dims shape(int rank);
  /// One that broadcasts to `shape`, or that it broadcasts to in part.
  Dims shape_within(const Dims& shape);
  Dims shape_around(const Dims& shape);
  /// Now and then counted from the end, where the opset allows that.
  std::int64_t spelt(std::int64_t axis, int rank);
  std::int64_t axis(int rank) { return spelt(between(0, rank - 1), rank); }
  /// At least one, and each once.
  Dims axes(int rank);
  Dims permutation(int rank);

  // Tensors. Each is now and then constant where it is usually given to a run, or the reverse.

  Edge data(ElementType type, const Dims& shape, Domain domain = {});
  Edge weights(ElementType type, const Dims& shape, Domain domain = {-2, 2});
  Edge parameter(ElementType type, const Dims& shape, const std::vector<double>& values);
  Edge list(const Dims& values, ElementType type = ElementType::int64);
  Edge scalar(ElementType type, double value) { return parameter(type, {}, {value}); }
  /// An earlier value of that type and shape, or else new data or weights.
  Edge partner(ElementType type, const Dims& shape, Domain domain = {});
  /// Any earlier value of the nodes' own; one that is left out if there is none.
  Edge earlier();
  /// Whether each of its elements is in the domain.
  bool lies_in(const Edge& value, Domain domain);

  NodeDraft node(std::string op, Edges inputs) { return {*this, std::move(op), std::move(inputs)}; }
  Edge apply(std::string op, Edges inputs) { return node(std::move(op), std::move(inputs)).add(); }
  /// Of two operands, in either order.
  Edge commuted(std::string op, const Edge& a, const Edge& b) {
    return apply(std::move(op), coin() ? Edges{a, b} : Edges{b, a});
  }
  /// For an attribute that is a tensor.
  Value tensor_attribute(ElementType type, const Dims& shape, const std::vector<double>& values);
  /// An `If` whose branches have the nodes that each function adds.
  Edge branching(const Edge& condition, const std::function<Edge()>& then,
                 const std::function<Edge()>& otherwise);

  /// False if `adding` throws InvalidArgument, and then it has added no node.
  bool attempt(const std::function<void()>& adding);
  const std::vector<ModelNode>& nodes() const { return form_.nodes; }
  Case finish();

 private:
  friend class NodeDraft;

  enum class Scale : std::uint8_t { tiny, medium, real };

  Edges add_node(const std::string& op, const Edges& inputs, const Dict& attributes,
                 std::size_t outputs);
  Edge tensor(ElementType type, const Dims& shape, const std::vector<double>& values,
              bool is_constant);
  Edge hold(ElementType type, const Dims& shape, const std::vector<double>& values,
            bool is_constant);
  std::vector<double> values_in(Domain domain, ElementType type, std::int64_t count);
  lowering::Constant constant_named(const std::string& name) const;

  const ModelAim& aim_;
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

  Case made_{.model = ModelForm()};
  ModelForm& form_ = made_.model.value();
  /// Those that a later node may take.
  Edges values_;
  int names_ = 0;
};

}  // namespace lockstep::fuzz::drafting
