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
  const bool has_stand_in =
      std::ranges::any_of(operands, [&](const Wire& x) { return stands_in(x); });
  const bool may_overflow = !result.is_float() && size_of(result.type) >= 4 &&
                            result.type != ElementType::int32 && may_grow(op);
  // Another engine's floats are not the host's, so a reference graph cannot build on those.
  if (computes_on_host() && (rounds || has_stand_in || may_overflow) &&
      !(is_literal() && std::ranges::any_of(operands, is_double))) {
    if (Wire computed = on_host(result, operands)) return computed;
  }
  if (!rounds && !has_stand_in) return result;

  if (std::ranges::all_of(operands, [&](const Wire& x) { return !x || has_true_values(x); })) {
    if (Wire folded = fold(Graph::Step(step_of(result.id)), result, operands)) return folded;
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

Wire Builder::fold(const Graph::Step& step, const Wire& result, const Wires& operands) {
  if (moves(step.op, 0) || step.op == "where" || step.op == "pad")
    return fold_move(result, operands);
  const WideOp* wide = wide_op(step.op);
  return wide != nullptr ? fold_elementwise(*wide, result, operands) : Wire();
}

void Builder::check_for_overflow() {
  const auto is_leaf = [&](Graph::Id id) { return notes_[id].is_constant; };
  const auto is_out_of_reach = [&](Graph::Id id) {
    if (is_leaf(id)) return false;
    const bool lacks_values =
        graph_.maker_of(id) == 0 && !read_ && graph_.inputs()[notes_[id].input].source.index() == 0;
    return lacks_values || (graph_.maker_of(id) > 0 && !step_of(id).row->is_elementwise &&
                            graph_.spec_of(id).dtype == DType::float32 &&
                            step_of(id).op != "cumsum" && step_of(id).op != "sum");
  };
  for (const auto& [guard, error] : guards_) {
    if (!error.ends_with(beyond_int32) ||
        std::ranges::any_of(sources_of({guard}, is_leaf), is_out_of_reach))
      continue;
    require(evaluate(guard)->at(0) != 0, "{}", error);
    if (!is_leaf(guard)) size_guards_.insert(guard);
  }
}

bool Builder::is_open_bound(std::string_view op, const Wire& bound) {
  if (bound.is_float() || !is_constant(bound)) return false;
  const auto [least, greatest] = std::ranges::minmax(true_values(bound));
  return op == "minimum" ? least >= INT32_MIN : op == "maximum" && greatest <= INT32_MAX;
}

/// The engine moves the positions of the elements.
Wire Builder::fold_move(const Wire& result, Wires operands) {
  Graph::Step step = step_of(result.id);
  std::vector<Wide> values;
  if (auto* pad = std::any_cast<PadOptions>(&step.options))
    values.push_back(std::exchange(pad->value, 0));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!moves(step.op, i) && step.op != "pad") {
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
