// Integer arithmetic in 32 bits, for types that are narrower or wider.

#include "common/import/wide.h"
#include "common/import/words.h"

namespace lockstep::lowering {
namespace {

/// An integer step, which can be done again on other terms.
struct Calculation {
  /// With each term changed. A scatter's indices are no term.
  Wire with(const std::function<Wire(const Wire&)>& change) const {
    Wires changed = operands;
    for (std::size_t i = 0; i < changed.size(); ++i) {
      if (i != 1 || !name.starts_with("scatter")) changed[i] = change(changed[i]);
    }
    return op(name, changed, options);
  }

  bool is_sum() const {
    const auto adds = [](const auto* scatter) {
      return scatter != nullptr && scatter->reduction == ScatterReduction::add;
    };
    return name == "sum" || name == "cumsum" || adds(std::any_cast<ScatterOptions>(&options)) ||
           adds(std::any_cast<ScatterNdOptions>(&options));
  }

  std::string_view name;
  const Wires& operands;
  const std::any& options;
  Wire result;
};

/// This is rough, but never off by as much as a wrap is.
Wire agrees_with_floats(const Calculation& step) {
  return (step.with(as_float) - as_float(step.result))("abs") < 0x1p31;
}

/// Long addition, in digits so small that no column overflows.
Wire sum_fits(const Calculation& step) {
  std::uint64_t terms = 1;
  for (const Wire& operand : step.operands) terms += operand.shape().elements();
  const int width = 31 - static_cast<int>(std::bit_width(terms));
  Wire carry;
  for (int done = 0; done < 31; done += width) {
    const double base = std::ldexp(1.0, std::min(width, 31 - done));
    const Wire column = step.with([&](const Wire& x) {
      return binary("mod", done == 0 ? x : binary("floor_div", x, std::ldexp(1.0, done)), base);
    });
    carry = binary("floor_div", plus(column, carry), base);
  }
  const Wire signs = step.with([](const Wire& x) { return held_as(x < 0, x.type); });
  return is_between(carry - signs, -1, 0);
}

/// The test is in integers where it can be, since an engine may hold floats as halves.
Wire fits(const Calculation& step) {
  const Wire& a = step.operands.front();
  const Wire& b = step.operands.back();
  const Wire& result = step.result;
  const auto negates_least = [&] {
    return binary("logical_and", binary("equal", a, INT32_MIN), binary("equal", b, -1));
  };
  if (step.name == "add") return binary("equal", result < a, b < 0);
  if (step.name == "sub") return binary("equal", result > a, b < 0);
  if (step.name == "neg" || step.name == "abs") return a > INT32_MIN;
  if (step.name == "floor_div") return negates_least()("logical_not");
  if (step.name == "mul" || step.name == "square") {
    const Wire divides_back = binary("equal", binary("floor_div", result, b), a);
    return binary("logical_or", binary("equal", b, 0),
                  binary("logical_xor", divides_back, negates_least()));
  }
  return step.is_sum() ? sum_fits(step) : agrees_with_floats(step);
}

}  // namespace

Wire wrapped(const Wire& x) {
  if (x.is_float() || size_of(x.type) >= 4) return x;
  const auto [least, greatest] = range_of(x.type);
  const double count = greatest - least + 1;
  return least == 0 ? binary("mod", x, count) : binary("mod", x - least, count) + least;
}

Wire within_range(const Wire& x) {
  const auto [least, greatest] = range_of(x.type);
  x.builder->guard(is_between(x, least, greatest));
  return x;
}

Wire checked(std::string_view name, const Wires& operands, const std::any& options) {
  Wire result = op(name, operands, options);
  if (dtype_for(result.type) != DType::int32) return result;
  Builder& builder = *result.builder;
  // A file format may leave open whether integers wrap or saturate.
  if (size_of(result.type) < 4)
    return builder.is_literal() ? within_range(result) : wrapped(result);
  if (result.type == ElementType::int32 && !builder.is_literal()) return result;

  const bool is_folded_wide =
      builder.is_constant(result) &&
      ((builder.computes_on_host() && result.type != ElementType::int32 && may_grow(name)) ||
       std::ranges::any_of(operands, [&](const Wire& x) { return builder.stands_in(x); }));
  const Calculation step{name, operands, options, result};
  // The checker of a reference graph carries ranges only through floats.
  if (!is_folded_wide) builder.guard(builder.is_literal() ? agrees_with_floats(step) : fits(step));
  if (range_of(result.type)[0] == 0) builder.guard(result > -1);
  return result;
}

Wire exact(std::string_view name, const Wires& operands, const std::any& options) {
  const bool picks = name == "minimum" || name == "maximum";
  Wire result = picks ? op(name, operands, options) : checked(name, operands, options);
  for (const Wire& operand : operands) {
    require(result.is_float() || operand.type == result.type, "its inputs are {} and {}",
            name_of(result.type), name_of(operand.type));
  }
  return result;
}

}  // namespace lockstep::lowering
