// How the builder keeps a stand-in for a 64-bit value from becoming a wrong result.

#include "common/base/text.h"
#include "common/import/builder.h"
#include "common/import/wide.h"

namespace lockstep::lowering {
namespace {

constexpr const char* needs_doubles = "it needs float64 values, which engines hold only as float32";

bool is_double(const Wire& wire) { return wire && wire.type == ElementType::float64; }

}  // namespace

bool Builder::stands_in(const Wire& wire) const {
  // A cast to a narrower float asks for just that rounding.
  return wire && notes_.at(wire.id).stands_in &&
         (!wire.is_float() || (is_double(wire) && keeps_doubles()));
}

bool Builder::has_true_values(const Wire& wire) const {
  return is_constant(wire) && (!stands_in(wire) || notes_[wire.id].true_values);
}

std::vector<Wide> Builder::true_values(const Wire& wire) {
  if (stands_in(wire) && has_true_values(wire)) return *notes_[wire.id].true_values;
  require_exact(wire);
  const HostTensor& held = known(wire);
  std::vector<Wide> values(held.elements());
  for (std::int64_t i = 0; i < held.elements(); ++i) values[i] = held.at(i);
  return values;
}

void Builder::require_exact(const Wire& wire) {
  if (!stands_in(wire)) return;
  require(!wire.is_float(), "{}", needs_doubles);
  require(!is_constant(wire),
          "it needs an integer that does not fit the int32 in which engines hold it");
  for (const double extreme : {INT32_MIN, INT32_MAX})
    guard(add_step("not_equal", {wire, wire.like(extreme)}, NoOptions{}));
}

Wire Builder::settled(const Wire& result, const Wires& operands) {
  const std::string op = step_of(result.id).op;
  const bool rounds = keeps_doubles() && result.is_float() && !never_rounds(op) &&
                      std::ranges::any_of(operands, is_double);
  if (!rounds && std::ranges::none_of(operands, [&](const Wire& x) { return stands_in(x); }))
    return result;

  if (std::ranges::all_of(operands, [&](const Wire& x) { return !x || has_true_values(x); })) {
    if (moves(op, 0) || op == "where") return fold_move(result, operands);
    if (const WideOp* wide = wide_op(op)) return fold_elementwise(*wide, result, operands);
  }
  // One elementwise op only rounds its result. Any other may cancel what it has rounded.
  require(!rounds || builtin_ops().at(op).is_elementwise, "{}", needs_doubles);
  notes_[result.id].stands_in = rounds;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!passes_stand_in(op, i)) {
      require_exact(operands[i]);
    } else if (stands_in(operands[i]) && !is_open_bound(op, operands[i])) {
      notes_[result.id].stands_in = true;
    }
  }
  return result;
}

bool Builder::is_open_bound(std::string_view op, const Wire& bound) {
  if (bound.is_float() || !is_constant(bound)) return false;
  const auto [least, greatest] = std::ranges::minmax(true_values(bound));
  return op == "minimum" ? least >= INT32_MIN : op == "maximum" && greatest <= INT32_MAX;
}

/// The engine moves the positions of the elements.
Wire Builder::fold_move(const Wire& result, Wires operands) {
  const Graph::Step step = step_of(result.id);
  std::vector<Wide> values;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!moves(step.op, i)) {
      require_exact(operands[i]);
      continue;
    }
    const auto first = std::ssize(values);
    std::ranges::copy(true_values(operands[i]), std::back_inserter(values));
    operands[i] = constant(ElementType::int32, operands[i].shape(),
                           [&](std::int64_t at) { return first + at; });
  }
  const HostTensor& positions = known(add_step(step.op, operands, step.options));
  // An index into nothing is left to its guard.
  if (values.empty()) return result;
  return constant(result.type, result.shape(),
                  [&](std::int64_t i) { return values[positions.values<std::int32_t>()[i]]; });
}

Wire Builder::fold_elementwise(const WideOp& op, const Wire& result, const Wires& operands) {
  const auto broadcast = [&](const Wire& x) {
    return true_values(x("broadcast_to", ShapeOptions{result.shape()}));
  };
  const std::vector<Wide> a = broadcast(operands.front());
  const std::vector<Wide> b = broadcast(operands.back());
  return constant(result.type, result.shape(), [&](std::int64_t i) -> Wide {
    if (operands[0].is_float())
      return op.on_floats(static_cast<double>(a[i]), static_cast<double>(b[i]));
    const Wide value = op.on_integers(a[i], b[i]);
    require(std::isfinite(value), "it divides an integer by zero");
    require(holds(ElementType::int32, value) || holds(result.type, value), "it overflows {}",
            name_of(result.type));
    return value;
  });
}

}  // namespace lockstep::lowering
