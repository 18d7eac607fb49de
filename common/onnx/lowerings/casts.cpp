// Casts and quantisation.

#include "common/base/numeric.h"
#include "common/import/wide.h"
#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

/// To so many significant bits, by Veltkamp's splitting.
Wire rounded_to(const Wire& x, int bits) {
  const Wire spread = x * (std::ldexp(1.0, 24 - bits) + 1);
  return spread - (spread - x);
}

/// Where an engine holds floats as halves, x is rounded already, and our rounding of it comes out
/// as 0, NaN or a multiple. This keeps x there, and where it is not finite.
Wire unless_far(const Wire& rounded, const Wire& x) {
  const Wire size = x("abs");
  const Wire is_near = (rounded - x)("abs") < size * 0.5;
  return where(is_near, rounded, x);
}

Wire rounded_to_half(const Wire& x) {
  const Wire size = x("abs");
  const Wire units = (x * 0x1p24)("round");
  const Wire is_subnormal = binary("logical_and", size < 0x1p-14, units("is_finite"));
  const Wire normal = where(size < 65520, unless_far(rounded_to(x, 11), x), x * infinity);
  return where(is_subnormal, units * 0x1p-24, normal);
}

Wire rounded_to_brain_float(const Wire& x) {
  const Wire scale = where(x("abs") < 0x1p100, x.like(1), x.like(0x1p-32));
  return unless_far(rounded_to(x * scale, 8), x * scale) / scale;
}

/// The largest power of two that is at most `size`, but at least `least`. It is found by bisection.
Wire binade_of(const Wire& size, double least, int doublings) {
  Wire binade = size.like(least);
  for (int step = 64; doublings > 0; doublings -= step) {
    step = std::min(step, (doublings + 1) / 2);
    const Wire larger = binade * std::ldexp(1.0, step);
    binade = where(size < larger, binade, larger);
  }
  return binade;
}

/// To a signed float of at most 8 bits. Without `saturates`, an overflow is infinite or NaN.
Wire rounded_to_small_float(const Wire& wide, ElementType type, bool saturates) {
  const Wire x = held_as(wide, ElementType::float32);
  const double largest = largest_finite(type);
  saturates |= type == ElementType::float4_e2m1;
  const Wire kept = saturates ? x("clip", ClipOptions{-largest, largest}) : x;
  const Wire step =
      binade_of(kept("abs"), smallest_normal(type), std::ilogb(largest / smallest_normal(type))) *
      epsilon_of(type);
  const Wire rounded = (kept / step)("round") * step;
  if (type == ElementType::float4_e2m1) return where(x("is_nan"), x.like(-0.0), rounded).as(type);
  if (saturates) return rounded.as(type);
  const Wire beyond = type == ElementType::float8_e5m2 ? x * infinity : x.like(NAN);
  return where(rounded("abs") > largest, beyond, rounded).as(type);
}

Wire rounded_to_power_of_two(const Wire& wide, std::string_view mode, bool saturates) {
  const ElementType type = ElementType::float8_e8m0;
  const Wire x = held_as(wide, ElementType::float32)("abs");
  const Wire below = binary("minimum", binade_of(x, 0x1p-126, 253), largest_finite(type));
  const Wire goes_up = mode == "nearest" ? binary("greater_equal", x, below * 1.5) : x > below;
  const Wire rounded = mode == "down" ? below : where(goes_up, below * 2, below);
  const Wire beyond = x.like(saturates ? largest_finite(type) : NAN);
  const Wire held = where(x > 0, where(rounded("is_inf"), beyond, rounded),
                          x.like(saturates ? smallest_normal(type) : NAN));
  return where(x("is_nan"), x, held).as(type);
}

Wire cast_by(const Site& n, const Wire& x, ElementType type) {
  if (x.type == type || !is_storage_type(type) || dtype_for(type) != DType::float32)
    return converted(x, type);
  const bool saturates = n.flag("saturate", true);
  return type == ElementType::float8_e8m0
             ? rounded_to_power_of_two(x, n.choice("round_mode", {"up", "down", "nearest"}),
                                       saturates)
             : rounded_to_small_float(x, type, saturates);
}

/// Of a constant, from its true values.
Wire converted_in_64_bits(const Wire& x, ElementType type) {
  const std::vector<Wide> values = x.builder->true_values(x);
  const bool is_narrow = type == ElementType::float16 || type == ElementType::bfloat16;
  const Wire cast = constant(x, is_narrow ? ElementType::float32 : type, x.shape(),
                             [&](std::int64_t i) { return cast_of(values[i], x.type, type); });
  return converted(cast, type);
}

Wire converted_to_integer(const Wire& x, ElementType type) {
  Builder& builder = *x.builder;
  builder.require_exact(x);
  Wire held = held_as(x, type);
  if (x.is_float()) {
    // Under storage=f16 the bounds are infinite.
    const Wire fits = builder.is_literal()
                          ? x("abs") < 0x1p31
                          : binary("logical_and", binary("greater_equal", x, -0x1p31),
                                   binary("logical_and", x < 0x1p31, x("is_finite")));
    builder.guard(
        fits, "casts NaN, or a float that does not fit the int32 in which engines hold an integer");
  }
  // ONNX leaves a float beyond the type's range undefined.
  if (size_of(type) < 4)
    return x.is_float() && builder.is_literal() ? within_range(held) : wrapped(held);
  if (range_of(type)[0] == 0) builder.guard(held > -1);
  return held;
}

/// A scale or a zero point, lined up with x: for all of it, along an axis, or in blocks along one.
Wire lined_up(const Site& n, const Wire& parameter) {
  if (!parameter) return {};
  const Wire& x = n[0];
  const std::int64_t block = n.integer("block_size", 0);
  // With blocks, even a single scale must have the rank of x.
  if (block <= 0 && parameter.shape().elements() == 1) return reshaped(parameter, {});
  const int axis = x.resolved(n.integer("axis", 1));
  require(block > 0 ? parameter.shape() == x.shape().with(axis, ceil_div(x.size(axis), block))
                    : parameter.shape() == Shape{x.size(axis)},
          "{} does not fit axis {} of {}{}", to_string(parameter.spec()), axis, to_string(x.spec()),
          block > 0 ? fmt::format(" in blocks of {}", block) : "");
  if (parameter.shape().elements() == 1) return reshaped(parameter, {});
  if (block <= 0) return along(parameter, axis, x.rank());
  return op("gather", {parameter, binary("floor_div", iota(x, x.size(axis)), block)},
            AxisOptions{axis});
}

Wire lower_quantize(const Site& n) {
  const Wire zero = lined_up(n, n.optional(2));
  const ElementType type = zero ? zero.type : n.type("output_dtype", ElementType::uint8);
  // An integer scale still divides as a float does.
  const Wire scale =
      lined_up(n, is_storage_type(n[1].type) || !n[1].is_float() ? as_float(n[1]) : n[1]);
  const Wire steps = held_as(n[0], scale.type) / scale;
  if (dtype_for(type) == DType::float32) {
    require(is_storage_type(type), "it cannot quantise to {}", name_of(type));
    return cast_by(n, plus(steps, zero), type);
  }
  Wire y = quantised(steps, zero, type);
  if (!n[0].is_float() || (zero && size_of(type) > 1)) guard_against_halves(y);
  return y;
}

Wire lower_dequantize(const Site& n) {
  const Wire zero = lined_up(n, n.optional(2));
  require(!zero || zero.type == n[0].type, "its zero point is {}, but its input is {}",
          name_of(zero.type), name_of(n[0].type));
  const ElementType usual = is_storage_type(n[1].type) ? ElementType::float32 : n[1].type;
  const Wire scale = lined_up(n, n[1]).as(n.type("output_dtype", usual));
  // An engine may scale both terms first.
  if (zero && (n.builder.is_literal() || zero.is_float()))
    return (held_as(n[0], scale.type) - held_as(zero, scale.type)) * scale;
  const Wire steps = held_as(zero ? n[0] - zero : n[0], scale.type);
  if (size_of(n[0].type) > 1 && !n.builder.is_literal())
    n.builder.guard(steps("is_finite"), "has an integer that overflows under storage=f16");
  Wire y = steps * scale;
  if (!n[0].is_float() && n[1].type == scale.type) {
    const bool has_axis = n[1].shape().elements() != 1 || n.integer("block_size", 0) > 0;
    n.builder.note_quantised(
        y, {n[0], n[1], n.optional(2), has_axis ? n[0].resolved(n.integer("axis", 1)) : 0,
            std::max<std::int64_t>(n.integer("block_size", 0), 0)});
  }
  return y;
}

Results lower_dynamic_quantize(const Site& n) {
  // The range always takes in 0, which is all of it for an empty tensor.
  const Wire x = n[0].shape().elements() > 0 ? n[0] : n[0].like(0);
  const Wire low = binary("minimum", x("min", ReduceOptions{}), 0);
  const Wire width = binary("maximum", x("max", ReduceOptions{}), 0) - low;
  const Wire scale = where(width > 0, width / 255, width.like(1));
  const Wire zero = quantised((0 - low) / scale, {}, ElementType::uint8);
  return {quantised(n[0] / scale, zero, ElementType::uint8), scale, zero};
}

}  // namespace

Wire converted(const Wire& x, ElementType type) {
  if (x.type == type) return x;
  Builder& builder = *x.builder;
  const bool is_integer = dtype_for(x.type) == DType::int32;
  const bool widens = is_integer && type == ElementType::float64;
  if (builder.computes_on_host() && !builder.is_constant(x) &&
      (widens || (x.is_float() && !builder.is_literal() && dtype_for(type) == DType::int32 &&
                  size_of(type) == 8))) {
    const HostTensor& values = builder.known(x);
    return converted_in_64_bits(
        constant(x, x.type, x.shape(), [&](std::int64_t i) { return values.at(i); }), type);
  }
  if (builder.has_true_values(x) && (builder.stands_in(x) || (widens && builder.keeps_doubles())))
    return converted_in_64_bits(x, type);
  if (dtype_for(type) == DType::int32 && x.type != ElementType::boolean)
    return converted_to_integer(x, type);
  if (widens) guard_fits_float(x);
  const Wire held = held_as(x, type);
  if (builder.is_literal() && held.is_float())
    return x.is_float() ? builder.apply("reshape", {held}, ShapeOptions{x.shape()}) : held;
  if (type == ElementType::float16) return rounded_to_half(held);
  return type == ElementType::bfloat16 ? rounded_to_brain_float(held) : held;
}

Wire quantised(const Wire& x, const Wire& zero, ElementType type) {
  require(dtype_for(type) == DType::int32, "it quantises to {}, not to an integer", name_of(type));
  const auto [least, greatest] = range_of(type);
  const Wire shifted = plus(x("round"), zero ? held_as(zero, x.type) : zero);
  return held_as(shifted("clip", ClipOptions{least, greatest}), type);
}

Wire integer_product(const Wire& a, const Wire& b, std::int64_t depth,
                     const std::function<Wire(const Wire&, const Wire&)>& product) {
  // A sum is exact below 2^24, so a long one takes `a` a few bits at a time.
  const auto base = static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>((1 << 24) / 256 / std::max<std::int64_t>(depth, 1)));
  require(base >= 2, "an integer product has at most 32,768 terms, not {}", depth);
  const Wire right = held_as(b, ElementType::float32);
  guard_against_halves(a.builder->is_constant(a) ? b : a);
  const auto times_right = [&](const Wire& digit) {
    return held_as(product(held_as(digit, ElementType::float32), right), ElementType::int32);
  };
  Wire total;
  Wire rest = a.as(ElementType::int32);
  std::int64_t weight = 1;
  for (; weight * base < 256; weight *= base, rest = binary("floor_div", rest, base))
    total = plus(total, times_right(binary("mod", rest, base)) * weight);
  return total ? total + times_right(rest) * weight : times_right(rest);
}

void add_casts(Lowerings& table) {
  table["Cast"] = [](const Site& n) { return cast_by(n, n[0], n.type("to")); };
  table["CastLike"] = [](const Site& n) { return cast_by(n, n[0], n[1].type); };
  table["QuantizeLinear"] = table[runtime_prefix + "QuantizeLinear"] = lower_quantize;
  table["DequantizeLinear"] = table[runtime_prefix + "DequantizeLinear"] = lower_dequantize;
  table["DynamicQuantizeLinear"] = lower_dynamic_quantize;
}

}  // namespace lockstep::lowering
