// Arithmetic, comparisons and logic, with ONNX's rules for integers.

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

/// Of any number of operands, from the left.
Wire folded(const Site& n, std::string_view name) {
  Wire total = n[0];
  for (std::size_t i = 1; i < n.operands.size(); ++i) total = exact(name, {total, n[i]});
  return total;
}

/// Every `int32` compares with an integer beyond its range as 0 compares with that one's sign.
Wire compared(std::string_view name, const Wire& a, const Wire& b) {
  Builder& builder = *a.builder;
  const bool is_left = builder.is_constant(a);
  const Wire& fixed = is_left ? a : b;
  const Wire& varying = is_left ? b : a;
  if (fixed.is_float() || !builder.stands_in(fixed) || !builder.is_constant(fixed) ||
      builder.is_constant(varying))
    return binary(name, a, b);
  const Wire fits = is_between(fixed, INT32_MIN, INT32_MAX);
  const Wire near = where(fits, fixed, where(fixed > 0, fixed.like(1), fixed.like(-1)));
  builder.require_exact(varying);
  const Wire other = where(fits, varying, varying.like(0));
  return is_left ? binary(name, near, other) : binary(name, other, near);
}

const Wire& divisor(const Wire& b) {
  if (!b.is_float()) b.builder->guard(binary("not_equal", b, 0), "divides an integer by zero");
  return b;
}

/// By squaring and multiplying, once for each bit of the exponent.
Wire integer_power(const Wire& x, const Wire& exponent) {
  const Wire is_unit = x("abs") < 2;
  const Wire given = exponent.as(ElementType::int32);
  x.builder->guard(binary("logical_or", is_unit, given < 64));
  x.builder->guard(binary("logical_or", binary("not_equal", x, 0), given > -1),
                   "divides an integer by zero");
  // For 0, 1 and -1 only the parity counts. A negative power of any other number truncates to 0.
  const Wire reduced =
      where(is_unit, binary("minimum", given("abs"), 2 - binary("mod", given, 2)), given);
  Wire left = binary("maximum", reduced, 0);
  Wire base = x;
  Wire power = held_as(reduced > -1, x.type);
  for (int bit = 0; bit < 6; ++bit) {
    power = exact("mul", {power, where(binary("mod", left, 2) > 0, base, x.like(1))});
    left = binary("floor_div", left, 2);
    base = exact("square", {where(left > 0, base, x.like(1))});
  }
  return power;
}

bool is_constant_with(const Wire& x, const std::function<bool(Wide)>& holds_for_each) {
  return x.builder->has_true_values(x) &&
         std::ranges::all_of(x.builder->true_values(x), holds_for_each);
}

/// A large exponent loses its parity as a float, so the sign is worked out apart.
Wire float_to_integer_power(const Wire& x, const Wire& exponent) {
  Wire power = binary("pow", as_float(x), converted(exponent, as_float(x).type));
  if (is_constant_with(exponent, [](Wide e) { return std::abs(e) <= 2048; })) return power;
  const Wire is_odd = binary("equal", binary("mod", exponent, 2), 1);
  return where(binary("logical_and", is_odd, as_float(x) < 0), power("abs")("neg"), power);
}

/// Only an exponent that is no whole number goes through floats.
Wire integer_to_float_power(const Wire& x, const Wire& exponent) {
  const Wire is_whole = binary("equal", exponent, exponent("round"));
  const Wire whole = where(is_whole, exponent, exponent.like(1));
  Wire by_integers = converted(
      integer_power(x.as(ElementType::int64), converted(whole, ElementType::int64)), x.type);
  if (is_constant_with(exponent, [](Wide e) { return e == std::round(e); })) return by_integers;

  guard_against_halves(x);
  const Wire power = binary("pow", as_float(x),
                            where(is_whole, exponent.like(0), exponent).as(ElementType::float32));
  // Beyond this, pow's rounding could pass for another integer.
  x.builder->guard(power("abs") < 0x1p17, "gives an integer that float32 cannot compute exactly");
  const Wire nearest = power("round");
  const Wire is_near = (power - nearest)("abs") < power("abs") * 0x1p-18;
  return where(is_whole, by_integers, converted(where(is_near, nearest, power), x.type));
}

Wire lower_pow(const Site& n) {
  const Wire& x = n[0];
  const Wire& exponent = n[1];
  if (exponent.shape().elements() == 1 && exponent.rank() <= x.rank() &&
      is_constant_with(exponent, [](Wide e) { return e == 2; }))
    return exact("square", {x});
  if (!x.is_float())
    return exponent.is_float() ? integer_to_float_power(x, exponent) : integer_power(x, exponent);
  if (!exponent.is_float()) return float_to_integer_power(x, exponent).as(x.type);
  return binary("pow", as_float(x), held_as(exponent, as_float(x).type)).as(x.type);
}

/// The bits of each element, along a new last axis.
struct Bits {
  explicit Bits(const Wire& x)
      : count(std::min(8 * size_of(x.type), 32)),
        weights(constant(x, x.type, {count}, [](std::int64_t bit) {
          return bit == 31 ? INT32_MIN : std::ldexp(1.0, static_cast<int>(bit));
        })) {}

  Wire of(const Wire& x) const {
    const Wire column = with_axis(x, x.rank());
    const Wire is_set = binary("equal", binary("mod", binary("floor_div", column, weights), 2), 1);
    return count < 32 ? is_set : where(iota(x, count) < 31, is_set, column < 0);
  }
  Wire total(const Wire& bits) const {
    return wrapped(where(bits, weights, weights.like(0))("sum", ReduceOptions{Dims{-1}}));
  }

  int count;
  Wire weights;
};

Lowering bitwise(const char* logical) {
  return [=](const Site& n) {
    const Bits bits(n[0]);
    return bits.total(binary(logical, bits.of(n[0]), bits.of(n[1])));
  };
}

Wire lower_bit_shift(const Site& n) {
  // One beyond the table gathers 0, and to multiply or divide by that gives 0.
  const Wire powers =
      constant(n[0], n[0].type, {31}, [](std::int64_t bit) { return std::int64_t{1} << bit; });
  const Wire factor = op("gather", {powers, n[1]}, AxisOptions{});
  if (n.choice("direction", {"LEFT", "RIGHT"}) == "RIGHT") return binary("floor_div", n[0], factor);
  if (size_of(n[0].type) >= 4) n.builder.guard(n[1] < 31);
  return exact("mul", {n[0], factor});
}

}  // namespace

Wire truncated_remainder(const Wire& a, const Wire& b) {
  if (a.is_float()) return a("sign") * binary("mod", a("abs"), b("abs"));
  const Wire floored = binary("mod", a, b);
  const Wire is_off =
      binary("logical_and", binary("not_equal", floored, 0), binary("logical_xor", a < 0, b < 0));
  return where(is_off, floored - b, floored);
}

Wire quotient(const Wire& a, const Wire& b) {
  return a.is_float() ? a / b : exact("floor_div", {a - truncated_remainder(a, divisor(b)), b});
}

void add_arithmetic(Lowerings& table) {
  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& [onnx, ours] : Names{{"Abs", "abs"}, {"Neg", "neg"}})
    table[onnx] = [name = ours](const Site& n) { return exact(name, {n[0]}); };
  for (const auto& [onnx, ours] : Names{{"Add", "add"}, {"Sub", "sub"}, {"Mul", "mul"}})
    table[onnx] = [name = ours](const Site& n) { return exact(name, {n[0], n[1]}); };
  for (const auto& [onnx, ours] : Names{{"Sum", "add"}, {"Min", "minimum"}, {"Max", "maximum"}})
    table[onnx] = [name = ours](const Site& n) { return folded(n, name); };
  for (const auto& [onnx, ours] : Names{{"Equal", "equal"},
                                        {"Less", "less"},
                                        {"LessOrEqual", "less_equal"},
                                        {"Greater", "greater"},
                                        {"GreaterOrEqual", "greater_equal"},
                                        {"And", "logical_and"},
                                        {"Or", "logical_or"},
                                        {"Xor", "logical_xor"}})
    table[onnx] = [name = ours](const Site& n) { return compared(name, n[0], n[1]); };
  table["Mean"] = [](const Site& n) { return folded(n, "add") / n.operands.size(); };
  table["Div"] = [](const Site& n) { return quotient(n[0], n[1]); };
  table["Mod"] = [](const Site& n) {
    const Wire& b = divisor(n[1]);
    return n.flag("fmod") ? truncated_remainder(n[0], b) : binary("mod", n[0], b);
  };
  table["Pow"] = lower_pow;
  table["Not"] = [](const Site& n) { return n[0]("logical_not"); };
  table["Where"] = [](const Site& n) { return where(n[0], n[1], n[2]); };
  table["BitwiseNot"] = [](const Site& n) {
    return size_of(n[0].type) < 4 ? wrapped(-1 - n[0]) : exact("sub", {n[0].like(-1), n[0]});
  };
  table["BitwiseAnd"] = bitwise("logical_and");
  table["BitwiseOr"] = bitwise("logical_or");
  table["BitwiseXor"] = bitwise("logical_xor");
  table["BitShift"] = lower_bit_shift;
}

}  // namespace lockstep::lowering
