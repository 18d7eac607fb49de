#pragma once

// Weights that are packed into the words of an `int32` tensor, the first in the lowest bits.

#include "common/base/numeric.h"
#include "common/ops/chain.h"
#include "common/ops/convolution.h"

namespace lockstep {

constexpr std::int64_t word_bits = 32;
constexpr std::int64_t word_bytes = 4;
/// Of the integer products.
constexpr int zero_operand = 2;
constexpr int scales_operand = 3;

/// What follows the sums of an integer product that has scales. Those are the second operand.
Chain scaling_chain(double factor);

/// Of a row of the result of `dequantise`.
inline std::int64_t dequantised_length(const Shape& words, const DequantiseOptions& options) {
  return options.length.value_or(words[1] * (word_bits / options.bits));
}

/// The convolution of `integer_conv2d`, as if its filter had an element for each byte. Throws
/// InvalidArgument with the rule that is broken.
ConvGeometry integer_geometry(const Shape& x, const Shape& words,
                              const IntegerConvOptions& options);

/// The pointwise convolution that an `integer_matmul` is. Its last two axes stay as they are.
inline ConvGeometry integer_geometry(const Shape& a, const Shape& words,
                                     const IntegerMatmulOptions& /*options*/) {
  const Shape matrices = a.padded_to(Shape::max_rank);
  return integer_geometry({matrices.elements(0, Shape::max_rank - 2), matrices[-2], matrices[-1]},
                          words.padded_to(4), IntegerConvOptions{});
}

}  // namespace lockstep
