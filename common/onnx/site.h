#pragma once

#include "common/base/text.h"
#include "common/import/builder.h"
#include "common/onnx/importer.h"

namespace lockstep::lowering {

/// A lowering gives one wire, or several.
struct Results : Wires {
  Results(const Wire& only) : Wires{only} {}
  Results(Wires all) : Wires(std::move(all)) {}
  Results(std::initializer_list<Wire> all) : Wires(all) {}
};

/// One node that is being lowered, with its operands. Its members throw InvalidArgument.
struct Site {
  /// An operand that must be there; and one that may be left out.
  const Wire& operator[](std::size_t position) const;
  Wire optional(std::size_t position) const {
    return position < operands.size() ? operands[position] : Wire();
  }
  bool has(std::string_view attribute) const { return attributes.contains(attribute); }

  // An attribute, which without `otherwise` is required.

  std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  double number(std::string_view name, std::optional<double> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const {
    return integer(name, otherwise) != 0;
  }
  Dims integers(std::string_view name, const std::optional<Dims>& otherwise = {}) const;
  ElementType type(std::string_view name, std::optional<ElementType> otherwise = {}) const;
  /// The first choice is the default.
  std::string_view choice(std::string_view name,
                          const std::vector<std::string_view>& choices) const;
  /// An empty one, if there is none.
  const Attribute& attribute(std::string_view name) const;

  // What is an attribute in old opsets, and an operand in new ones.

  std::optional<Dims> integers_from(std::string_view name, std::size_t position) const;
  std::optional<double> number_from(std::string_view name, std::size_t position) const;

  /// Another op of ONNX's, in its newest form, as a part of this node.
  Results as(std::string_view op, Wires others, Attributes its_own = {}) const;

  Builder& builder;
  Wires operands;
  Attributes attributes;
  std::int64_t opset;
  /// How many results the model takes.
  std::size_t results;
  /// Lowers the graph in the attribute `body` once more, on these arguments.
  std::function<Wires(const Wires&)> run_body;
};

using Lowering = std::function<Results(const Site&)>;
using Lowerings = std::map<std::string, Lowering, std::less<>>;

inline Attribute integer_attribute(std::int64_t value) { return {.integers = {value}}; }
inline Attribute number_attribute(double value) { return {.numbers = {value}}; }

/// By ONNX's name for each op.
const Lowerings& lowerings();
/// By that table, and for a reference graph by the rules in strictness.cpp.
Results lowered(const std::string& op, const Site& site);

}  // namespace lockstep::lowering
