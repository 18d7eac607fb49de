#include "fuzz/fused/roundings.h"

#include "common/base/text.h"
#include "common/tensor/rounding.h"
#include "fuzz/reference/families/families.h"

namespace lockstep::fuzz {
namespace {

using Kind = TracedValue::Kind;
constexpr FloatFormat unrounded = FloatFormat::float32;

bool is_float(ElementType type) { return kind_of(type) == NumberKind::floating; }

/// No type counts as wider than `float32`, whose bounds are the tightest that the checker has.
FloatFormat narrower(FloatFormat a, FloatFormat b = unrounded) {
  return std::ranges::min({unrounded, a, b}, {},
                          [](FloatFormat each) { return significant_bits(each); });
}

/// Kernels store values in 8 bits, but do not compute in them.
bool is_arithmetic_type(ElementType type) { return is_float(type) && size_of(type) > 1; }

FloatFormat narrowest_operand(const TracedCall& call) {
  FloatFormat narrowest = unrounded;
  const std::vector<bool> is_needed = call.needed_for(call.results);
  for (std::size_t i = 0; i < call.values.size(); ++i) {
    const ElementType type = element_type_named(call.values[i].type);
    const bool is_operand = i < call.operand_count || (is_needed[i] && call.values[i].op.empty());
    if (is_operand && is_arithmetic_type(type)) narrowest = narrower(narrowest, type);
  }
  return narrowest;
}

/// Whether each element of its result is one of its operands' elements, or a constant.
bool only_moves(const TracedValue& value) {
  return !value.op.empty() && is_float(element_type_named(value.type)) &&
         builtin_entries().at(value.op).bound == exact && value.op != "floor" &&
         value.op != "ceil" && value.op != "round" && value.op != "sign";
}

class GraphWriter {
 public:
  GraphWriter(const TracedCall& call, const std::vector<ElementType>& result_types,
              const KernelPromises& declared)
      : call_(call), facts_(call.values.size()) {
    follows_types_ = !declared.intermediates;
    intermediates_ = declared.arithmetic.results;
    for (std::size_t k = 0; k < result_types.size(); ++k) {
      const ElementType type = result_types[k];
      intermediates_ =
          narrower(intermediates_, is_arithmetic_type(type) ? type : narrowest_operand(call));
      result_types_.push_back(is_float(type) ? narrower(type, declared.arithmetic.results)
                                             : type_for(dtype_for(type)));
      // A kernel that gives wider results than its reference claims wider arithmetic too.
      follows_types_ &= !is_float(type) || narrower(call.own_results[k].type) == narrower(type) ||
                        significant_bits(type) < significant_bits(call.own_results[k].type);
    }
    if (declared.intermediates) intermediates_ = declared.intermediates->format;
  }

  KernelGraph write() {
    const std::vector<bool> is_needed = call_.needed_for(call_.results);
    note_uses(is_needed);
    for (std::size_t i = 0; i < facts_.size(); ++i) {
      if (is_needed[i]) call_.values[i].op.empty() ? add_input(i) : add_step(i);
    }
    // A result is a copy, since later steps may have had the value with more digits.
    for (std::size_t k = 0; k < call_.results.size(); ++k)
      copy_of(facts_[call_.results[k]].id, result_types_[k], KernelGraph::result_name(k));
    return std::move(written_);
  }

 private:
  struct Facts {
    Id id = Graph::none;
    /// The same value as steps on float operands take it.
    Id as_operand = Graph::none;
    /// The narrowest type that holds it.
    FloatFormat held_in = unrounded;
    /// Whether it depends on no float operand, as a table of positions or angles does.
    bool is_table = true;
    /// Whether any step computes from it, and whether any multiplies or divides it.
    bool is_computed_from = false;
    bool is_scaled = false;
  };

  void note_uses(const std::vector<bool>& is_needed) {
    for (std::size_t i = facts_.size(); i-- > 0;) {
      const TracedValue& value = call_.values[i];
      const bool moves = only_moves(value);
      for (const std::int64_t operand : value.operands) {
        if (operand < 0 || !is_needed[i]) continue;
        facts_[operand].is_computed_from |= !moves || facts_[i].is_computed_from;
        facts_[operand].is_scaled |=
            moves ? facts_[i].is_scaled : value.op == "mul" || value.op == "div";
      }
    }
  }

  /// What the reference itself rounds a value to, if a kernel may do the same.
  FloatFormat own_rounding(const TracedValue& value) const {
    const bool counts = value.kind == Kind::cast || (value.kind == Kind::visible && follows_types_);
    return counts ? narrower(element_type_named(value.type)) : unrounded;
  }

  void add_input(std::size_t position) {
    const TracedValue& value = call_.values[position];
    const bool is_operand = position < call_.operand_count;
    Facts& facts = facts_[position];
    facts.id = written_.graph.add_input(
        {.name = is_operand ? KernelGraph::operand_name(position) : "c" + std::to_string(position),
         .spec = value.values->spec(),
         .source = value.values,
         .is_constant = !is_operand});
    if (value.values->dtype() != DType::float32) return;
    facts.is_table = !is_operand;
    const auto fits = [round = Rounder(intermediates_)](float x) { return round(x) == x; };
    if (std::ranges::all_of(value.values->values<float>(), fits)) facts.held_in = intermediates_;
  }

  /// An operand, and a table where it meets one, may be rounded before it is used.
  Id as_operand(std::size_t position) {
    const TracedValue& value = call_.values[position];
    Facts& facts = facts_[position];
    const bool may_round = value.kind != Kind::inner && (facts.is_table || value.op.empty()) &&
                           facts.is_computed_from && is_float(element_type_named(value.type)) &&
                           narrower(facts.held_in, intermediates_) != facts.held_in;
    if (facts.as_operand == Graph::none)
      facts.as_operand =
          may_round ? copy_of(facts.id, intermediates_, "r" + std::to_string(position)) : facts.id;
    return facts.as_operand;
  }

  void add_step(std::size_t position) {
    const TracedValue& value = call_.values[position];
    Facts& facts = facts_[position];
    Step step{value.op, {}, value.attributes, "v" + std::to_string(position)};
    for (const std::int64_t operand : value.operands)
      facts.is_table &= operand < 0 || facts_[operand].is_table;
    FloatFormat widest = FloatFormat::float8_e8m0;
    for (const std::int64_t operand : value.operands) {
      step.operands.push_back(operand < 0      ? Graph::none
                              : facts.is_table ? facts_[operand].id
                                               : as_operand(operand));
      if (operand < 0 || !is_float(element_type_named(call_.values[operand].type))) continue;
      const Facts& from = facts_[operand];
      const FloatFormat held = step.operands.back() == from.id ? from.held_in : intermediates_;
      widest = significant_bits(held) > significant_bits(widest) ? held : widest;
    }

    ElementType type = element_type_named(value.type);
    if (is_float(type)) {
      if (only_moves(value) && value.op != "pad" && value.op != "clip") facts.held_in = widest;
      const bool may_round = value.kind != Kind::inner && !facts.is_table && facts.is_computed_from;
      const FloatFormat wanted =
          narrower(own_rounding(value), may_round ? intermediates_ : unrounded);
      const bool is_covered = !facts.is_computed_from && is_covered_by_results(wanted);
      type = is_covered || narrower(facts.held_in, wanted) == facts.held_in ? unrounded : wanted;
      facts.held_in = narrower(facts.held_in, type);
      if (facts.is_scaled && builtin_entries().at(value.op).summands == Summands::products)
        written_.kernel.rescaled[step.name] = intermediates_;
    } else {
      type = type_for(dtype_for(type));
    }
    step.source = {step.name, value.op, type};
    facts.id = written_.graph.add_step(std::move(step));
  }

  /// Whether the rounding of every float result allows for this one.
  bool is_covered_by_results(FloatFormat format) const {
    return std::ranges::all_of(result_types_, [&](ElementType type) {
      return !is_float(type) || narrower(type, format) == type;
    });
  }

  Id copy_of(Id value, ElementType type, const std::string& name) {
    const Dict same{{"shape", Value::list_of(written_.graph.spec_of(value).shape)}};
    Step step{"reshape", {value}, same, name};
    step.source = {name, "reshape", type, true};
    return written_.graph.add_step(std::move(step));
  }

  const TracedCall& call_;
  std::vector<Facts> facts_;
  std::vector<ElementType> result_types_;
  FloatFormat intermediates_;
  /// Whether a value may also be rounded to the type that it has in the reference.
  bool follows_types_;
  KernelGraph written_;
};

}  // namespace

std::string type_fault(const TracedCall& call, std::size_t result, ElementType type,
                       const KernelPromises& declared) {
  const ElementType own = call.own_results[result].type;
  // Libraries differ in their usual integer, and a 16-bit kernel may keep a result in `float32`.
  const bool may_differ = is_float(own) ? is_arithmetic_type(own) && type != ElementType::float64
                                        : size_of(own) >= 4 && size_of(type) >= 4;
  if (dtype_for(type) != dtype_for(own) || (type != own && !may_differ))
    return fmt::format("the result is {}, where the reference gives {}", name_of(type),
                       name_of(own));
  if (!is_float(type)) return "";
  const FloatFormat stated = declared.arithmetic.results;
  const FloatFormat least = narrower(own, stated == unrounded ? narrowest_operand(call) : stated);
  if (significant_bits(type) >= significant_bits(least)) return "";
  return fmt::format("the result is {}, which is narrower than {}{}", name_of(type), name_of(least),
                     size_of(type) == 2
                         ? fmt::format(". If that is meant, pass precision=\"{}\"", name_of(type))
                         : "");
}

KernelGraph with_roundings(const TracedCall& call, const std::vector<ElementType>& result_types,
                           const KernelPromises& declared) {
  return GraphWriter(call, result_types, declared).write();
}

}  // namespace lockstep::fuzz
