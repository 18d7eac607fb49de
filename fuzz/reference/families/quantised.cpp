#include "fuzz/reference/families/families.h"
#include "fuzz/reference/sliding.h"
#include "fuzz/reference/windows.h"

namespace lockstep::fuzz {
namespace {

/// Words are drawn over their whole range, so that every code comes up in every place.
constexpr Domain any_word{INT32_MIN, INT32_MAX};

/// Field number `place` of a word, counted from its lowest bits, without a sign.
std::int64_t field_of(double word, std::int64_t place, std::int64_t bits) {
  return static_cast<std::int64_t>(word) >> place * bits & ((1 << bits) - 1);
}

Expected dequantise(const Operands& in, const DequantiseOptions& options) {
  const std::int64_t in_word = 32 / options.bits;
  const Operand& words = in[0];
  return {{words.sizes[0], options.length.value_or(words.sizes[1] * in_word)},
          DType::float32,
          [=, &in, &words](const Index& at) {
            const std::int64_t block = at[0] * in[1].sizes[1] + at[1] / options.block;
            const Allowed word = words[at[0] * words.sizes[1] + at[1] / in_word];
            const auto code =
                static_cast<double>(field_of(word.value, at[1] % in_word, options.bits));
            const Allowed zero = in.optional(2) != nullptr ? in[2][block] : 1 << (options.bits - 1);
            const Allowed weight = (Allowed(code) - zero) * in[1][block];
            return word.is_exact() ? weight : Allowed::anything(weight.value);
          }};
}

/// One element of a product of bytes.
class ByteSum {
 public:
  explicit ByteSum(const Operands& in) : x_(in[0]), words_(in[1]), scales_(in.optional(3)) {
    if (const Operand* zero = in.optional(2)) zero_ = field_of(read(*zero, 0), 0, 8);
  }

  /// `count` elements that lie `step` apart, times the bytes of a column of words.
  void add(std::int64_t first, std::int64_t step, std::int64_t count, std::int64_t first_word) {
    for (std::int64_t k = 0; k < count; ++k) {
      const std::int64_t byte =
          field_of(read(words_, first_word + k / 4 * words_.sizes[-1]), k % 4, 8);
      total_ +=
          (field_of(read(x_, first + k * step), 0, 8) - zero_) * (byte < 128 ? byte : byte - 256);
    }
  }
  Allowed result(std::int64_t column, double factor) const {
    const Allowed total = wrapped(total_, is_exact_);
    return scales_ == nullptr ? total : total.rounded() * (*scales_)({column}) * as_float32(factor);
  }

 private:
  double read(const Operand& operand, std::int64_t place) {
    is_exact_ &= operand.ranges.empty() || operand.ranges[place].is_exact();
    return operand.values[place];
  }

  const Operand& x_;
  const Operand& words_;
  const Operand* scales_;
  std::int64_t zero_ = 0;
  std::int64_t total_ = 0;
  bool is_exact_ = true;
};

DType dtype_of_sums(const Operands& in) {
  return in.optional(3) != nullptr ? DType::float32 : DType::int32;
}

Expected integer_matmul(const Operands& in, const IntegerMatmulOptions& options) {
  const Index& left = in[0].sizes;
  return {left.with(-1, in[1].sizes[1]), dtype_of_sums(in), [=, &in](const Index& at) {
            ByteSum sum(in);
            sum.add(flat_index(at.with(-1, 0), left), 1, left[-1], at[-1]);
            return sum.result(at[-1], options.factor);
          }};
}

Expected integer_conv2d(const Operands& in, const IntegerConvOptions& options) {
  const Index& filter = in[1].sizes;
  const Sliding sliding(in[0].sizes, {filter[0], filter[1]}, options);
  return {
      sliding.output_sizes(filter[3]), dtype_of_sums(in), [=, &in](const Index& at) {
        const Pixel out = sliding.order.pixel(at);
        ByteSum sum(in);
        sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
          if (const std::optional<Pixel> source = sliding.source({out.n, out.h, out.w, 0}, i, j)) {
            sum.add(sliding.place_of(*source), sliding.place_of({0, 0, 0, 1}), sliding.image.c,
                    flat_index({i, j, 0, out.c}, filter));
          }
        });
        return sum.result(out.c, options.factor);
      }};
}

Proposal propose_dequantise(ShapeRng& draw) {
  // Where it is offered a tensor, it makes weights for that to be multiplied by.
  const std::optional<TensorSpec> offered = draw.existing(1, Shape::max_rank);
  const std::int64_t length = offered            ? offered->shape[-1]
                              : draw.chance(0.3) ? draw.edge()
                                                 : draw.size();
  DequantiseOptions options{draw.pick({2, 4, 4, 8})};
  const std::int64_t in_word = 32 / options.bits;
  options.block = in_word * draw.pick({1, 1, 2, 3, 4, 16, 64});
  const std::int64_t words = ceil_div(length, in_word) + (draw.chance(0.15) ? 1 : 0);
  if (words * in_word != length || draw.coin()) options.length = length;
  const std::int64_t rows = draw.chance(0.1) ? draw.edge(256) : draw.size();
  const TensorSpec blocks{{rows, ceil_div(length, options.block)}};
  OperandSpecs operands{TensorSpec{{rows, words}, DType::int32}, blocks};
  if (draw.coin()) operands.emplace_back(blocks);
  return {operands, options, {{0, any_word}, {2, {0, 16}}}};
}

Proposal propose_bytes(ShapeRng& draw, const Shape& x, const Shape& words, auto options,
                       bool is_deep) {
  OperandSpecs operands{TensorSpec{x, DType::int32}, TensorSpec{words, DType::int32}};
  if (draw.chance(0.7)) operands.emplace_back(TensorSpec{{}, DType::int32});
  if (draw.chance(0.4)) {
    operands.resize(3);
    operands.emplace_back(TensorSpec{{draw.chance(0.25) ? 1 : words[-1]}});
    options.factor = draw.pick({1.0, 0x1p-14, 1e-3});
  }
  // The largest bytes are where 16-bit sums would saturate.
  const Domain bytes = draw.pick({Domain{0, 255}, Domain{0, 255}, Domain{250, 255}, any_word});
  if (!is_deep) return {operands, options, {{0, bytes}, {1, any_word}, {2, {0, 255}}}};
  // Random terms cancel. Large ones of one sign take a sum beyond what a narrow accumulator holds.
  const double word = draw.pick({0x7f7d7b79, -0x7e7c7a79});
  const bool is_below_zero = operands.size() > 2 && operands[2] && draw.chance(0.3);
  const Domain high{250, 255};
  const Domain low{0, 5};
  return {operands,
          options,
          {{0, is_below_zero ? low : high}, {1, {word, word}}, {2, is_below_zero ? high : low}}};
}

/// So many such terms are beyond 2^24, and now and then beyond 2^31.
std::int64_t draw_depth(ShapeRng& draw) {
  return draw.chance(0.1) ? draw.between(72'000, 76'000) : draw.between(600, 3000);
}

Proposal propose_integer_matmul(ShapeRng& draw) {
  const bool is_deep = draw.chance(0.15);
  const Shape a = is_deep ? Shape{draw.positive(3), draw_depth(draw)} : draw.subject(1).shape;
  const std::int64_t columns = is_deep            ? draw.positive(3)
                               : draw.chance(0.1) ? draw.edge(256)
                                                  : draw.size();
  return propose_bytes(draw, a, {ceil_div(a[-1], 4), columns}, IntegerMatmulOptions{}, is_deep);
}

Proposal propose_integer_conv2d(ShapeRng& draw) {
  Image image = draw_image(draw);
  const bool is_deep = draw.chance(0.15);
  if (is_deep)
    image = Image({1, 1, 1}, image.layout).resized(draw.positive(3), draw.positive(3), 1);
  IntegerConvOptions options;
  const Pair taps = draw_window(draw, image, options);
  if (is_deep)
    image.channels = ceil_div(draw_depth(draw),
                              std::min(taps[0], image.height) * std::min(taps[1], image.width));
  return propose_bytes(
      draw, image.shape(),
      {taps[0], taps[1], ceil_div(image.channels, 4), is_deep ? draw.positive(3) : draw.size()},
      options, is_deep);
}

/// A size of 0 counts as 1, since the reference's loops over the other sizes still run.
std::int64_t bytes_in_column(const OperandSpecs& operands, const std::any& /*options*/) {
  std::int64_t bytes = 4;
  for (const std::int64_t size : operands[1]->shape.with(-1, 1))
    bytes *= std::max<std::int64_t>(size, 1);
  return bytes;
}

}  // namespace

void add_quantised_entries(OpEntries& entries) {
  entries["dequantise"] = {"that of (code - zero) * scale", dequantise, propose_dequantise};
  const char* bound = "exact; with scales, that of sum * scale * factor";
  entries["integer_matmul"] = {bound, integer_matmul, propose_integer_matmul, bytes_in_column};
  entries["integer_conv2d"] = {bound, integer_conv2d, propose_integer_conv2d, bytes_in_column};
}

}  // namespace lockstep::fuzz
