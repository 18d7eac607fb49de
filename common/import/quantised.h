#pragma once

// Products whose quantised weights stay packed. Each function gives nothing where it does not
// apply, and its caller then computes in floats.

#include "common/import/words.h"

namespace lockstep::lowering {

/// The operands of `dequantise`.
struct PackedRows {
  Wire floats() const { return op("dequantise", {words, scales, zeros}, options); }
  /// The floats of those rows, in the shape of the indices and then a row.
  Wire gathered(const Wire& indices) const;

  Wire words;
  Wire scales;
  Wire zeros;
  DequantiseOptions options;
};

/// The rows of a constant matrix, or with `by_column` its columns.
std::optional<PackedRows> packed_rows(const Quantised& matrix, bool by_column);
/// Constant bytes that are packed already, as words of that shape.
Wire as_words(const Wire& bytes, const Shape& shape);

/// A product of 8-bit integers whose right operand is constant.
struct ByteProduct {
  /// Those of the op's `words`, with the inner axis in bytes.
  Shape filter;
  /// Where the right operand has an element of that.
  std::function<std::int64_t(std::int64_t tap, std::int64_t channel, std::int64_t column)> place;
  /// The right operand's axis along which the columns run; and the result's.
  int column_axis;
  int result_axis;
  /// The op, from its operands and its `factor`.
  std::function<Wire(const Wires& operands, double factor)> apply;

  /// (x - x_zero) times (w - w_zero). The left has one zero point, the right one for each column.
  Wire exactly(const Wire& x, const Wire& x_zero, const Wire& w, const Wire& w_zero) const;
  /// The product of two floats that were dequantised. It rounds less than they would.
  Wire of_dequantised(const Wire& x, const Wire& w) const;
};

/// For a matrix `b`, which may be stored transposed.
ByteProduct byte_matmul(const Wire& a, const Wire& b, bool transposes_b);

/// `a` times a matrix `b` that was dequantised from constants, plus any bias.
Wire packed_matmul(const Wire& a, const Wire& b, bool transposes_b, const Wire& bias);

}  // namespace lockstep::lowering
