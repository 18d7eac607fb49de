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

/// C's remainder, which has the sign of the dividend.
Wire truncated_remainder(const Wire& a, const Wire& b) {
  if (a.is_float()) return a("sign") * binary("mod", a("abs"), b("abs"));
  const Wire floored = binary("mod", a, b);
  const Wire is_off =
      binary("logical_and", binary("not_equal", floored, 0), binary("logical_xor", a < 0, b < 0));
  return where(is_off, floored - b, floored);
}

/// By squaring and multiplying, once for each bit of the exponent.
Wire integer_power(const Wire& x, const Wire& exponent) {
  const Wire is_unit = x("abs") < 2;
  const Wire given = exponent.as(ElementType::int32);
  x.builder->guard(binary("logical_or", is_unit, given < 64));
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

Wire lower_pow(const Site& n) {
  const Wire& x = n[0];
  const bool is_square = n.builder.is_constant(n[1]) && n[1].shape().elements() == 1 &&
                         n[1].rank() <= x.rank() && number_of(n[1]) == 2;
  if (is_square) return exact("square", {x});
  if (!x.is_float() && !n[1].is_float()) return integer_power(x, n[1]);
  const Wire power = binary("pow", as_float(x), as_float(n[1]));
  if (x.is_float()) return power.as(x.type);
  // Beyond this, pow's rounding could pass for another integer.
  n.builder.guard(power("abs") < 0x1p17);
  const Wire nearest = power("round");
  const Wire is_whole = (power - nearest)("abs") < power("abs") * 0x1p-18;
  return converted(where(is_whole, nearest, power), x.type);
}

/// The bits of each element, along a new last axis.
struct Bits {
  explicit Bits(const Wire& x)
      : count(std::min(8 * format_of(x.type).size, 32)),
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
  if (format_of(n[0].type).size >= 4) n.builder.guard(n[1] < 31);
  return exact("mul", {n[0], factor});
}

}  // namespace

Wire quotient(const Wire& a, const Wire& b) {
  return a.is_float() ? a / b : exact("floor_div", {a - truncated_remainder(a, b), b});
}

Wire wrapped(const Wire& x) {
  if (x.is_float() || format_of(x.type).size >= 4) return x;
  const auto [least, greatest] = range_of(x.type);
  const double count = greatest - least + 1;
  return least == 0 ? binary("mod", x, count) : binary("mod", x - least, count) + least;
}

Wire within_range(const Wire& x) {
  const auto [least, greatest] = range_of(x.type);
  x.builder->guard(binary("logical_and", x > least - 1, x < greatest + 1));
  return x;
}

Wire checked(const Wire& result, const std::function<Wire()>& in_floats) {
  if (dtype_for(result.type) != DType::int32) return result;
  // ONNX does not say whether integers wrap or saturate.
  const bool is_literal = result.builder->is_literal();
  if (format_of(result.type).size < 4) return is_literal ? within_range(result) : wrapped(result);
  if (result.type == ElementType::int32 && !is_literal) return result;
  // That is rough, but never off by as much as a wrap is.
  result.builder->guard((in_floats() - as_float(result))("abs") < 0x1p31);
  if (range_of(result.type)[0] == 0) result.builder->guard(result > -1);
  return result;
}

Wire exact(std::string_view name, const Wires& operands, const std::any& options) {
  const Wire result = op(name, operands, options);
  for (const Wire& operand : operands) {
    require(result.is_float() || operand.type == result.type, "its inputs are {} and {}",
            name_of(result.type), name_of(operand.type));
  }
  if (name == "minimum" || name == "maximum") return result;
  return checked(result, [&] { return op(name, collect<Wire>(operands, as_float), options); });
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
    table[onnx] = [name = ours](const Site& n) { return binary(name, n[0], n[1]); };
  table["Mean"] = [](const Site& n) { return folded(n, "add") / n.operands.size(); };
  table["Div"] = [](const Site& n) { return quotient(n[0], n[1]); };
  table["Mod"] = [](const Site& n) {
    return n.flag("fmod") ? truncated_remainder(n[0], n[1]) : binary("mod", n[0], n[1]);
  };
  table["Pow"] = lower_pow;
  table["Not"] = [](const Site& n) { return n[0]("logical_not"); };
  table["Where"] = [](const Site& n) { return where(n[0], n[1], n[2]); };
  table["BitwiseNot"] = [](const Site& n) {
    return format_of(n[0].type).size < 4 ? wrapped(-1 - n[0]) : exact("sub", {n[0].like(-1), n[0]});
  };
  table["BitwiseAnd"] = bitwise("logical_and");
  table["BitwiseOr"] = bitwise("logical_or");
  table["BitwiseXor"] = bitwise("logical_xor");
  table["BitShift"] = lower_bit_shift;
}

}  // namespace lockstep::lowering
