// ONNX Runtime's own ops on quantised tensors.

#include <algorithm>

#include "common/base/numeric.h"
#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

/// The operand at `position`, which its scale and its zero point follow.
Wire real_values(const Site& n, std::size_t position) {
  return n.as("DequantizeLinear", {n[position], n[position + 1], n.optional(position + 2)})[0];
}

/// By the scale at `position`, and the zero point that follows it.
Wire requantised(const Site& n, const Wire& y, std::size_t position, ElementType type) {
  const Wire zero = n.optional(position + 1);
  return quantised(y / reshaped(n[position], {}), zero ? reshaped(zero, {}) : zero,
                   zero ? zero.type : type);
}

Lowering on_one_grid(const std::string& op) {
  return [=](const Site& n) {
    Wire x = real_values(n, 0);
    Dims order = last_axes(x, 0);
    const bool has_channels_last = n.flag("channels_last") && x.rank() > 2;
    if (has_channels_last) std::rotate(order.begin() + 1, order.end() - 1, order.end());
    x = permuted(x, order);
    // A softmax names the opset whose rule it follows.
    const Site inner{n.builder, {x}, n.attributes, n.integer("opset", newest_opset), 1};
    const Wire y = lowerings().at(op)(inner)[0];
    order = last_axes(x, 0);
    if (has_channels_last) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return requantised(n, permuted(y, order), 3, n[0].type);
  };
}

Lowering on_two_grids(const char* name) {
  return [=](const Site& n) {
    return requantised(n, binary(name, real_values(n, 0), real_values(n, 3)), 6, n[0].type);
  };
}

Wire lower_quantised_concat(const Site& n) {
  Wires parts{real_values(n, 2)};
  for (std::size_t position = 5; position < n.operands.size(); position += 3)
    parts.push_back(real_values(n, position));
  return requantised(n, joined(parts, n.integer("axis")), 0, n[2].type);
}

Wire lower_matmul_to_float(const Site& n) {
  const Wire sums = n.as("MatMulInteger", {n[0], n[1], n.optional(4), n.optional(5)})[0];
  return plus(held_as(sums, n[2].type) * (n[2] * n[3]), n.optional(6));
}

Wire lower_dynamic_matmul(const Site& n) {
  const Results a = n.as("DynamicQuantizeLinear", {n[0]});
  return n.as(runtime_prefix + "MatMulIntegerToFloat",
              {a[0], n[1], a[1], n[2], a[2], n.optional(3), n.optional(4)})[0];
}

Wire lower_quantised_gemm(const Site& n) {
  const auto operand = [&](std::size_t position, const char* transposes) {
    return permuted(n[position], n.flag(transposes) ? Dims{1, 0} : Dims{0, 1});
  };
  const Wire sums =
      n.as("MatMulInteger", {operand(0, "transA"), operand(3, "transB"), n[2], n[5]})[0];
  const Wire y = plus(as_float(sums), n.optional(6) ? as_float(n[6]) : Wire()) *
                 (n[1] * n[4] * n.number("alpha", 1));
  return n.optional(8) ? requantised(n, y, 7, n[0].type) : y;
}

/// The first `count` codes along the last axis of `bytes`, as floats. Low bits come first.
Wire codes_in(const Wire& bytes, std::int64_t bits, std::int64_t count, ElementType type) {
  require(bytes.type == ElementType::uint8, "its packed values must be uint8");
  require(bits == 2 || bits == 4 || bits == 8, "lockstep lacks values of {} bits", bits);
  const std::int64_t each = 8 / bits;
  const Wire table = constant(bytes, type, {256, each}, [&](std::int64_t i) {
    return i / each >> i % each * bits & ((1 << bits) - 1);
  });
  const Wire codes = op("gather", {table, bytes}, AxisOptions{});
  return part(reshaped(codes, bytes.shape().with(bytes.rank() - 1, bytes.size(-1) * each)), -1, 0,
              count);
}

std::int64_t block_size_of(const Site& n, std::optional<std::int64_t> otherwise = {}) {
  const std::int64_t block = n.integer("block_size", otherwise);
  require(block > 0, "its block_size must be above 0");
  return block;
}

/// The operand at `position` in that shape, which it may also have flattened or with more axes.
Wire operand_in_shape(const Site& n, std::size_t position, const char* name, const Shape& shape) {
  const Shape given = n[position].shape();
  require(given.elements() == shape.elements() && (given.rank() <= 1 || given[0] == shape[0]),
          "by its attributes, its {} must have the shape {}, not {}", name, to_string(shape),
          to_string(given));
  return reshaped(n[position], shape);
}

/// At that level, an engine may round each block of the left operand to 8 bits.
Wire with_int8_rounding(const Wire& a, std::int64_t block) {
  const std::int64_t depth = a.size(-1);
  const std::int64_t blocks = ceil_div(depth, block);
  const Wire sizes = reshaped(padded(a("abs"), -1, {0, blocks * block - depth}), {-1, block});
  const Wire halves = expanded(reduced("max", sizes, {1}) / 254, sizes.shape());
  const Wire error =
      part(reshaped(halves, a.shape().with(a.rank() - 1, blocks * block)), -1, 0, depth);
  return a + a.builder->either(a.builder->either(a.like(0), error), error("neg"));
}

Wire lower_matmul_n_bits(const Site& n) {
  const std::int64_t columns = n.integer("N");
  const std::int64_t depth = n.integer("K");
  const std::int64_t bits = n.integer("bits", 4);
  const std::int64_t block = block_size_of(n);
  const std::int64_t blocks = ceil_div(depth, block);
  const ElementType type = n[2].type;
  require(columns >= 0 && depth >= 0, "its N and K must not be negative");
  require(bits == 2 || bits == 4 || bits == 8, "lockstep lacks values of {} bits", bits);
  const auto bytes_for = [&](std::int64_t count) { return ceil_div(count * bits, 8); };
  const Wire codes = codes_in(
      operand_in_shape(n, 1, "weights", {columns, blocks, bytes_for(block)}), bits, block, type);
  const Wire scales = operand_in_shape(n, 2, "scales", {columns, blocks});
  const Wire given = n.optional(3);
  const Wire zeros =
      !given ? expanded(codes.like(1 << (bits - 1)), {columns, blocks})
      : given.is_float()
          ? operand_in_shape(n, 3, "zero points", {columns, blocks})
          : codes_in(operand_in_shape(n, 3, "zero points", {columns, bytes_for(blocks)}), bits,
                     blocks, type);
  const auto flat = [&](const Wire& x) {
    return part(reshaped(x, {columns, blocks * block}), 1, 0, depth);
  };
  const bool stays_packed =
      n.builder.packs_weights() && n.builder.is_constant(n[1]) && block * bits % 32 == 0;
  Wire weights;
  if (n.optional(4)) {
    const Wire groups = part(n[4], 0, 0, depth);
    n.builder.guard(is_between(groups, 0, static_cast<double>(blocks - 1)),
                    fmt::format("has a g_idx that is not from 0 to {}", blocks - 1));
    const auto spread = [&](const Wire& x) { return op("gather", {x, groups}, AxisOptions{1}); };
    weights = (flat(codes) - spread(zeros)) * spread(scales);
  } else if (stays_packed) {
    const Wire words = as_words(n[1], {columns, blocks * block * bits / 32});
    weights = PackedRows{words, scales, given ? zeros : given, {bits, block, depth}}.floats();
  } else {
    weights = flat((codes - with_axis(zeros, 2)) * with_axis(scales, 2));
  }
  const bool may_round = n.builder.is_literal() && n.integer("accuracy_level", 0) == 4;
  return op("matmul", {may_round ? with_int8_rounding(n[0], block) : n[0], weights, n.optional(5)},
            MatmulOptions{.transpose_b = true});
}

Wire lower_gather_blocks(const Site& n) {
  const Wire& scales = n[2];
  const std::int64_t bits = n.integer("bits", 4);
  const std::int64_t block = block_size_of(n, 128);
  const bool is_in_bytes = n[0].type == ElementType::uint8;
  Wire codes = n[0];
  Wire zeros = n.optional(3);
  if (is_in_bytes) {
    require(bits > 0, "lockstep lacks values of {} bits", bits);
    codes = codes_in(codes, bits, codes.size(-1) * 8 / bits, scales.type);
    if (zeros)
      zeros = operand_in_shape(n, 3, "zero points",
                               scales.shape().with(-1, ceil_div(scales.size(-1) * bits, 8)));
    zeros = zeros ? codes_in(zeros, bits, scales.size(-1), scales.type)
                  : expanded(scales.like(1 << (bits - 1)), scales.shape());
  }
  const Wire table = n.as("DequantizeLinear", {codes, scales, zeros},
                          {{"axis", integer_attribute(n.integer("quantize_axis", 1))},
                           {"block_size", integer_attribute(block)}})[0];
  if (table.rank() == 2 && table.resolved(n.integer("gather_axis", 0)) == 0) {
    std::optional<PackedRows> rows;
    if (const Quantised* quantised = n.builder.quantised_behind(table)) {
      rows = packed_rows(*quantised, false);
    } else if (is_in_bytes && n.builder.packs_weights() && n.builder.is_constant(n[0]) &&
               table.resolved(n.integer("quantize_axis", 1)) == 1 && n[0].size(1) % 4 == 0 &&
               block * bits % 32 == 0) {
      rows = {as_words(n[0], {n[0].size(0), n[0].size(1) / 4}),
              scales,
              n.optional(3) ? zeros : Wire(),
              {bits, block}};
    }
    if (rows) {
      guard_indices(n[1], table.size(0));
      return rows->gathered(n[1]);
    }
  }
  return n.as("Gather", {table, n[1]},
              {{"axis", integer_attribute(n.integer("gather_axis", 0))}})[0];
}

}  // namespace

void add_runtime_quantised(Lowerings& table) {
  table[runtime_prefix + "QLinearSigmoid"] = on_one_grid("Sigmoid");
  table[runtime_prefix + "QLinearLeakyRelu"] = on_one_grid("LeakyRelu");
  table[runtime_prefix + "QLinearSoftmax"] = on_one_grid("Softmax");
  table[runtime_prefix + "QLinearAveragePool"] = on_one_grid("AveragePool");
  table[runtime_prefix + "QLinearGlobalAveragePool"] = on_one_grid("GlobalAveragePool");
  table[runtime_prefix + "QLinearAdd"] = on_two_grids("add");
  table[runtime_prefix + "QLinearMul"] = on_two_grids("mul");
  table[runtime_prefix + "QLinearConcat"] = lower_quantised_concat;
  table[runtime_prefix + "QLinearWhere"] = [](const Site& n) {
    return requantised(n, where(n[0], real_values(n, 1), real_values(n, 4)), 7, n[1].type);
  };
  table[runtime_prefix + "QGemm"] = lower_quantised_gemm;
  table[runtime_prefix + "MatMulIntegerToFloat"] = lower_matmul_to_float;
  table[runtime_prefix + "DynamicQuantizeMatMul"] = lower_dynamic_matmul;
  table[runtime_prefix + "MatMulNBits"] = lower_matmul_n_bits;
  table[runtime_prefix + "GatherBlockQuantized"] = lower_gather_blocks;
}

}  // namespace lockstep::lowering
