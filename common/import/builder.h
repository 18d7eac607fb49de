#pragma once

#include <unordered_map>

#include <lockstep/options.h>

#include "common/import/constant.h"
#include "common/import/reference_graph.h"

namespace lockstep::lowering {

class Builder;
struct WideOp;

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
  /// A sequence has these in the place of an id. So has an optional value that is absent.
  std::shared_ptr<const std::vector<Wire>> items;
  bool is_absent = false;
};

using Wires = std::vector<Wire>;

/// Floats that are (codes - zero) * scale. The zero may be left out. There is one scale for all,
/// one for each place along the axis, or one for each `block` of places if that is above 0.
struct Quantised {
  Wire codes;
  Wire scale;
  Wire zero;
  int axis = 0;
  std::int64_t block = 0;
};

constexpr std::string_view beyond_int32 =
    "gives an integer that does not fit the int32 in which engines hold it";
/// Whether the error is one that an import with `Doubles::on_host` may not have.
inline bool needs_64_bits(std::string_view error) {
  return error.find("engines hold") != std::string_view::npos;
}

/// Notes every step that lowering asks for, works out values where lowering needs them, and at the
/// end keeps what is neither constant nor unused. Its members throw InvalidArgument.
class Builder {
 public:
  Builder(Engine& folder, ModelGraph::InputReader read, Doubles doubles,
          std::optional<Interpretation> interpretation = {})
      : folder_(folder),
        read_(std::move(read)),
        doubles_(doubles),
        interpretation_(std::move(interpretation)) {}

  /// Later steps belong to this node.
  void enter(std::string node, std::string op = "") {
    node_names_.push_back(std::move(node));
    node_ops_.push_back(std::move(op));
  }
  /// Notes that a value is a result of its node.
  void mark_result(const Wire& wire) { notes_.at(wire.id).is_result = true; }

  Wire input(const Graph::Input& given, ElementType type);
  Wire constant(const Constant& given);
  Wire constant(ElementType type, const Shape& shape,
                const std::function<Wide(std::int64_t index)>& value_at);
  /// The result has the type of the first operand with its dtype; or else is `float32`, `int64` or
  /// `bool`.
  Wire apply(std::string_view op, const Wires& operands, const std::any& options);
  /// The same values, from a step of the present node, unless they are constant.
  Wire as_own(const Wire& wire);
  /// Has a run fail unless all of `holds` is true. The error says that the present node does
  /// `fault`.
  void guard(const Wire& holds, std::string_view fault = beyond_int32);

  /// Whether it makes a reference graph.
  bool is_literal() const { return interpretation_.has_value(); }
  bool is_strict() const { return interpretation_ && interpretation_->is_strict; }
  /// For where the answer makes a difference. Only a reference graph ever takes the second
  /// interpretation.
  bool reads_otherwise(Ambiguity ambiguity);
  /// `usual`; in a reference graph, each element may as well be that of `other`.
  Wire either(const Wire& usual, const Wire& other);

  /// Its values, now. The inputs that they come from become deciding ones.
  const HostTensor& known(const Wire& wire);
  /// The value of a scalar that decides a shape, now. The graph serves any inputs that give the
  /// same value, and a guard fails for others.
  std::int64_t measured(const Wire& count);
  bool is_constant(const Wire& wire) const {
    wire.spec();
    return notes_[wire.id].is_constant;
  }
  /// The name of the present node.
  const std::string& node() const { return node_names_.back(); }
  /// "" for an input.
  std::string op_behind(const Wire& wire) const {
    return graph_.maker_of(wire.id) == 0 ? "" : step_of(wire.id).op;
  }

  // Quantised weights.

  /// Whether products may take them packed. The steps then no longer follow the model's nodes.
  bool packs_weights() const { return packs_weights_; }
  void pack_weights() { packs_weights_ = true; }
  void note_quantised(const Wire& floats, const Quantised& from);
  /// Null unless it was noted, and weights are packed.
  const Quantised* quantised_behind(const Wire& floats) const;
  /// The values of a constant of up to 8 bits.
  PackedIntegers packed(const Wire& integers);

  // An engine's 32-bit value may only stand in for a 64-bit one, as wide.h says.

  bool keeps_doubles() const { return doubles_ != Doubles::as_floats; }
  bool computes_on_host() const { return doubles_ == Doubles::on_host; }
  bool stands_in(const Wire& wire) const;
  /// Whether it is a constant whose true values are known.
  bool has_true_values(const Wire& wire) const;
  /// As `known`, but never stand-ins.
  std::vector<Wide> true_values(const Wire& wire);
  /// Throws, or has a run fail, unless an engine holds its true values.
  void require_exact(const Wire& wire);

  ReferenceGraph finish(const std::vector<std::string>& output_names, const Wires& outputs);

 private:
  struct Note {
    bool is_constant = false;
    bool stands_in = false;
    /// Among `node_names_`.
    std::size_t node = 0;
    /// For a constant that is made from another node's: that node.
    std::optional<std::size_t> origin;
    /// Among the graph's inputs, for one of those.
    std::size_t input = 0;
    Graph::Listed values;
    std::shared_ptr<const std::vector<Wide>> true_values;
    /// For a step's result.
    ElementType type = ElementType::float32;
    bool is_result = false;
    /// Whether the inputs that it comes from are deciding ones.
    bool decides = false;

    std::size_t owner() const { return origin.value_or(node); }
  };

  Wire add_input(Graph::Input input, ElementType type, Note note);
  /// As `apply`, with no regard to stand-ins.
  Wire add_step(std::string_view op, const Wires& operands, const std::any& options);
  /// The result of a new step, once it is noted whether that stands in; or a constant with its true
  /// values.
  Wire settled(const Wire& result, const Wires& operands);
  /// Whether `op` is a `minimum` or a `maximum` that never picks a stand-in from `bound`.
  bool is_open_bound(std::string_view op, const Wire& bound);
  /// A move or an elementwise op on constants, by their true values. It is left out for other ops.
  Wire fold(const Graph::Step& step, const Wire& result, const Wires& operands);
  /// The step's true result, from the present values of its operands. It is left out for an op that
  /// the host cannot compute.
  Wire on_host(const Wire& result, Wires operands);
  /// Throws if integers that come straight from the inputs are too large already.
  void check_for_overflow();
  Wire fold_move(const Wire& result, Wires operands);
  Wire fold_elementwise(const WideOp& op, const Wire& result, const Wires& operands);
  /// The values that `wanted` are made from, themselves too, in order. It looks no further back
  /// than those that `is_leaf`.
  std::vector<Graph::Id> sources_of(std::vector<Graph::Id> wanted,
                                    const std::function<bool(Graph::Id)>& is_leaf) const;
  const Graph::Listed& evaluate(Graph::Id value);
  void count_known(const Shape& shape);
  Graph::Listed compute(Graph::Id value);
  const Graph::Step& step_of(Graph::Id value) const {
    return graph_.steps()[graph_.maker_of(value) - 1];
  }

  friend struct Wire;

  Engine& folder_;
  ModelGraph::InputReader read_;
  Doubles doubles_;
  std::optional<Interpretation> interpretation_;
  std::map<std::string, Ambiguities> met_;
  Wire undecided_;
  Graph graph_;
  std::vector<Note> notes_;
  std::vector<std::string> node_names_{""};
  std::vector<std::string> node_ops_{""};
  /// The names of the model's inputs, which the graph here does not have.
  std::unordered_map<Graph::Id, std::string> input_names_;
  std::map<std::string, Graph::Listed> deciding_;
  /// With the error message of each.
  std::map<Graph::Id, std::string> guards_;
  std::set<Graph::Id> size_guards_;
  /// Constants that are unpacked only if their values are needed.
  std::unordered_map<Graph::Id, PackedIntegers> packed_;
  std::unordered_map<Graph::Id, Quantised> quantised_;
  bool packs_weights_ = false;
  bool has_host_steps_ = false;
  std::int64_t known_elements_ = 0;
};

}  // namespace lockstep::lowering
