#pragma once

// The calls that a fused kernel is tried on. A call is a case that has only inputs.

#include "fuzz/backends/adapter/declaration.h"
#include "fuzz/fused/traced.h"

namespace lockstep::fuzz {

using AxisSizes = ByName<std::int64_t>;

/// The size of an operand's axis: that of the named axis, or 1, times a fraction.
struct AxisTerm {
  std::string name;
  std::int64_t times = 1;
  std::int64_t divisor = 1;

  std::int64_t size_under(const AxisSizes& sizes) const {
    return (name.empty() ? 1 : sizes.at(name)) * times / divisor;
  }

  LOCKSTEP_FIELDS(name, times, divisor)
};

/// What is valid for one operand.
struct OperandRule {
  enum class Role : std::uint8_t {
    data,
    /// It is drawn again, at its own scale.
    parameter,
    /// It takes only the values that the example has, as a mask does.
    choices,
    /// It keeps the example's values, which repeat along a longer axis.
    kept
  };
  enum class Order : std::uint8_t { any, sorted, distinct };

  std::string type;
  std::vector<AxisTerm> axes;
  Role role = Role::data;
  double low = -infinity;
  double high = infinity;
  /// An index is below each of these sizes, and a length is at most each of those.
  std::vector<AxisTerm> below;
  std::vector<AxisTerm> up_to;
  /// Integers that the reference treats apart, such as an ignored label.
  std::vector<double> specials;
  Order order = Order::any;

  LOCKSTEP_FIELDS(type, axes, role, low, high, below, up_to, specials, order)
};

constexpr std::array<std::string_view, 4> enum_names(OperandRule::Role /*tag*/) {
  return {"data", "parameter", "choices", "kept"};
}
constexpr std::array<std::string_view, 3> enum_names(OperandRule::Order /*tag*/) {
  return {"any", "sorted", "distinct"};
}

struct NamedAxis {
  SizeRule rule;
  /// The name of another axis, whose size divides this one's.
  std::string multiple_of;

  LOCKSTEP_FIELDS(rule, multiple_of)
};

/// How a call's values differ from the example's. Most of them change only one operand.
enum class Variant : std::uint8_t {
  plain,
  small,
  large,
  offset,
  negative,
  outliers,
  heavy_ends,
  flat_rows,
  both_signs,
  same_rows,
  masked,
};
constexpr int variant_count = static_cast<int>(Variant::masked) + 1;

struct CallSpace {
  AxisSizes sizes_of(const std::vector<Listed>& call) const;
  std::vector<Shape> shapes_under(const AxisSizes& sizes) const;
  /// Whether the sizes keep to every rule.
  bool allows(const AxisSizes& sizes) const;
  /// At tile edges and real sizes, with at most one long axis.
  AxisSizes draw_sizes(ShapeRng& rng) const;
  /// Its note says in words what its values are like.
  Case draw_call(Rng& rng, const AxisSizes& sizes, Variant variant, bool varies_first) const;
  /// The values within the operand's rule and type.
  Listed made_valid(std::size_t operand, const HostTensor& values, const AxisSizes& sizes) const;

  std::vector<OperandRule> operands;
  ByName<NamedAxis> axes;
  std::int64_t max_elements = 1 << 20;
  /// Those to draw beside the dense one.
  Names layouts;

  std::vector<Listed> examples;
  /// A user's further rule on the operands' shapes.
  std::function<bool(const std::vector<Shape>&)> takes = [](const auto&) { return true; };

  LOCKSTEP_FIELDS(operands, axes, max_elements, layouts)
};

Case call_of(const std::vector<Listed>& operands, Dict settings = {}, std::string note = "");
std::vector<Listed> operands_of(const Case& call);

}  // namespace lockstep::fuzz
