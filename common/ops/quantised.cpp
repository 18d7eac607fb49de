#include "common/ops/quantised.h"

#include "common/base/text.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

TensorSpec infer_dequantise(const OperandSpecs& operands, const DequantiseOptions& options) {
  const Shape& words = operands[0]->shape;
  const auto [bits, block, given_length] = options;
  require(words.rank() == 2, "the words have rank {}, not 2", words.rank());
  require(bits == 2 || bits == 4 || bits == 8, "bits is {}; it must be 2, 4 or 8", bits);
  const std::int64_t in_word = word_bits / bits;
  require(block > 0 && block <= Shape::max_size && block % in_word == 0,
          "block is {}; it must be a multiple of the {} codes in a word, up to {}", block, in_word,
          Shape::max_size);
  const std::int64_t length = dequantised_length(words, options);
  require(length >= 0 && length <= words[1] * in_word,
          "length is {}; it must be from 0 to the {} codes in a row", length, words[1] * in_word);
  const Shape blocks{words[0], ceil_div(length, block)};
  for (std::size_t i = 1; i < operands.size(); ++i) {
    require(!operands[i] || operands[i]->shape == blocks, "the {} must have the shape {}",
            i == 1 ? "scales" : "zeros", to_string(blocks));
  }
  return {{words[0], length}};
}

/// Gives the dtype of the result.
DType check_bytes(const OperandSpecs& operands, int rank, std::int64_t depth) {
  const Shape& words = operands[1]->shape;
  require(words.rank() == rank, "the words have rank {}, not {}", words.rank(), rank);
  require(words[-2] == ceil_div(depth, word_bytes), "an inner size of {} takes {} words, not {}",
          depth, ceil_div(depth, word_bytes), words[-2]);
  const auto given = [&](int index) { return index < std::ssize(operands) && operands[index]; };
  require(!given(zero_operand) || operands[zero_operand]->shape.rank() == 0,
          "the zero point must be a scalar");
  if (!given(scales_operand)) return DType::int32;
  const Shape& scales = operands[scales_operand]->shape;
  require(scales == Shape{1} || scales == Shape{words[-1]},
          "the scales must have the shape [1] or [{}]", words[-1]);
  return DType::float32;
}

TensorSpec infer_integer_matmul(const OperandSpecs& operands,
                                const IntegerMatmulOptions& /*options*/) {
  const Shape& a = operands[0]->shape;
  require(a.rank() > 0, "an operand has rank 0");
  const DType dtype = check_bytes(operands, 2, a[-1]);
  return {a.with(-1, operands[1]->shape[1]), dtype};
}

TensorSpec infer_integer_conv2d(const OperandSpecs& operands, const IntegerConvOptions& options) {
  const DType dtype = check_bytes(operands, 4, Image(operands[0]->shape, options.layout).channels);
  return {integer_geometry(operands[0]->shape, operands[1]->shape, options).result().shape(),
          dtype};
}

}  // namespace

ConvGeometry integer_geometry(const Shape& x, const Shape& words,
                              const IntegerConvOptions& options) {
  return {x, words.with(2, Image(x, options.layout).channels),
          Conv2dOptions{options.strides, options.dilations, options.padding, options.layout}};
}

Chain scaling_chain(double factor) {
  using Source = Chain::Source;
  Chain chain;
  const Source sums = chain.add({&builtin_ops().at("cast"),
                                 {Source::operand(0, DType::int32)},
                                 CastOptions{DType::float32},
                                 DType::float32});
  const Source scaled = chain.add("mul", {sums, Source::operand(1)});
  if (factor != 1) chain.add("mul", {scaled, Source::constant(to_float(factor))});
  return chain;
}

void add_quantised_ops(OpTable& table) {
  table.add<DequantiseOptions>(
      "dequantise", "(code - zero) * scale, for rows of codes that are packed into words",
      {{"words", Parameter::Count::one, DType::int32}, {"scales"}, optional_operand("zeros")},
      floats(), infer_dequantise);
  const Parameter scales{"scales", Parameter::Count::optional, DType::float32};
  table.add<IntegerMatmulOptions>(
      "integer_matmul", "(a - zero) x w, of unsigned bytes and the signed ones in words [K/4, N]",
      {{"a"}, {"words"}, optional_operand("zero"), scales}, {DType::int32}, infer_integer_matmul);
  table.add<IntegerConvOptions>(
      "integer_conv2d", "The same as a convolution, with words [KH, KW, C/4, O]",
      {{"x"}, {"words"}, optional_operand("zero"), scales}, {DType::int32}, infer_integer_conv2d);
}

}  // namespace lockstep
