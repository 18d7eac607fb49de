#pragma once

#include "common/onnx/export/files.h"

namespace lockstep::exporting {

using lowering::Attribute;
using lowering::Attributes;
using Names = std::vector<std::string>;

constexpr std::int64_t opset = 20;

inline Attribute integers(Dims values) { return {.integers = std::move(values), .is_list = true}; }
inline Attribute integer(std::int64_t value) { return {.integers = {value}}; }
inline Attribute number(double value) { return {.numbers = {value}}; }
inline Attribute text(std::string_view value) { return {.texts = {std::string(value)}}; }

/// Adds the nodes for one step. Each function gives the name of its result.
class Writer {
 public:
  Writer(const Graph& graph, const Graph::Step& step, lowering::Body& body)
      : graph_(graph), step_(step), body_(body) {}

  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(step_.options);
  }
  /// An operand's name, or "" if it is left out.
  std::string operator[](std::size_t position) const;
  Names operands() const;
  const TensorSpec& spec(std::size_t position = 0) const {
    return graph_.spec_of(step_.operands.at(position));
  }
  const TensorSpec& result() const { return graph_.spec_of(step_.result); }

  std::string node(std::string op, Names inputs, Attributes attributes = {});
  /// Gives the name of the second result, and that of the first in `first`.
  std::string node_of_two(std::string op, Names inputs, Attributes attributes, std::string& first);
  /// A scalar with the dtype of the first operand; and a list of `int64`.
  std::string scalar(double value) { return scalar(value, type_for(spec().dtype)); }
  std::string list(const Dims& values);
  std::string scalar(double value, ElementType type);
  std::string cast(const std::string& x, ElementType type);
  std::string reshaped(const std::string& x, const Dims& shape);
  std::string permuted(const std::string& x, const Dims& order) {
    return node("Transpose", {x}, {{"perm", integers(order)}});
  }

 private:
  std::string fresh_name() const;
  std::string constant(const lowering::Constant& values);

  const Graph& graph_;
  const Graph::Step& step_;
  lowering::Body& body_;
};

using Translations = std::map<std::string, std::function<std::string(Writer&)>, std::less<>>;

void add_elementwise(Translations& table);
void add_tensor_ops(Translations& table);
void add_layers(Translations& table);

}  // namespace lockstep::exporting
