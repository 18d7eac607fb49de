#include "common/import/quantised.h"

#include "common/ops/quantised.h"
#include "common/tensor/read_only.h"

namespace lockstep::lowering {
namespace {

bool fits_a_byte(const Wire& x) {
  return x.spec().dtype == DType::int32 && bits_in(x.type) <= 8 && x.shape().elements() > 0;
}

bool is_signed(const Wire& x) { return range_of(x.type)[0] < 0; }

/// One that is left out counts too.
bool is_constant(const Wire& x) { return !x || x.builder->is_constant(x); }

bool is_all(const Wire& x, int value) {
  if (!x) return value == 0;
  return is_constant(x) && std::ranges::all_of(x.builder->known(x).values<std::int32_t>(),
                                               [&](std::int32_t each) { return each == value; });
}

/// `field(word, place)` gives the bits of each field.
Wire words_from(Builder& builder, const Shape& shape, std::int64_t bits, auto field) {
  HostTensor words = read_only_tensor({shape, DType::int32}, [&](std::byte* bytes) {
    const std::span all(reinterpret_cast<std::uint32_t*>(bytes), shape.elements());
    for (std::int64_t i = 0; i < std::ssize(all); ++i) {
      for (std::int64_t place = 0; place < word_bits / bits; ++place)
        all[i] |= (static_cast<std::uint32_t>(field(i, place)) & ((1U << bits) - 1))
                  << place * bits;
    }
  });
  return builder.constant({ElementType::int32, std::make_shared<HostTensor>(std::move(words))});
}

/// The words for `product`, whose byte at each place of the right operand is `byte_at` that place.
Wire filter_words(Builder& builder, const ByteProduct& product, std::int64_t columns,
                  auto byte_at) {
  const std::int64_t channels = product.filter[-2];
  const std::int64_t deep = ceil_div(channels, word_bytes);
  return words_from(
      builder, product.filter.with(-2, deep).with(-1, columns), 8,
      [&](std::int64_t word, std::int64_t place) {
        const auto [tap, row] = std::div(word / columns, deep);
        const std::int64_t channel = row * word_bytes + place;
        return channel < channels ? byte_at(product.place(tap, channel, word % columns)) : 0;
      });
}

/// The op takes unsigned bytes on the left and signed ones on the right. A shift by 128 turns
/// either into the other, and does nothing to a difference from the zero point.
struct ByteOperands {
  static std::optional<ByteOperands> of(const ByteProduct& product, const Wire& x,
                                        const Wire& x_zero, const Wire& w, const Wire& w_zero) {
    Builder& builder = *x.builder;
    const std::int64_t columns = product.filter[-1];
    const bool zeros_fit =
        (!x_zero || x_zero.shape().elements() == 1) &&
        (!w_zero || w_zero.shape().elements() == 1 || w_zero.shape() == Shape{columns});
    if (!builder.packs_weights() || !fits_a_byte(x) || !fits_a_byte(w) || !is_constant(w) ||
        !zeros_fit)
      return std::nullopt;
    const auto shifted = [&](const Wire& value, int shift) {
      const Wire wide = value ? value.as(ElementType::int32) : x.as(ElementType::int32).like(0);
      return shift == 0 ? wide : wide + shift;
    };
    const int left_shift = is_signed(x) ? 128 : 0;
    const int right_shift = w.type == ElementType::uint8 ? -128 : 0;
    const PackedIntegers weights = builder.packed(w);
    return ByteOperands{
        shifted(x, left_shift), reshaped(shifted(x_zero, left_shift), {}),
        filter_words(builder, product, columns,
                     [&](std::int64_t i) { return weights[i] + right_shift; }),
        is_all(w_zero, -right_shift) ? Wire() : reshaped(shifted(w_zero, right_shift), {-1})};
  }

  Wire sums(const ByteProduct& product) const {
    Wire y = product.apply({x, words, x_zero}, 1);
    if (!w_zero) return y;
    const Wire ones = filter_words(*x.builder, product, 1, [](std::int64_t) { return 1; });
    return y - product.apply({x, ones, x_zero}, 1) * along(w_zero, product.result_axis, y.rank());
  }

  Wire x;
  Wire x_zero;
  Wire words;
  /// Left out if all are 0.
  Wire w_zero;
};

}  // namespace

Wire PackedRows::gathered(const Wire& indices) const {
  const Wire list = reshaped(indices, {indices.shape().elements()});
  const auto chosen = [&](const Wire& x) { return x ? op("gather", {x, list}, AxisOptions{}) : x; };
  const Wire rows = PackedRows{chosen(words), chosen(scales), chosen(zeros), options}.floats();
  Dims shape = indices.shape();
  shape.push_back(rows.size(1));
  return reshaped(rows, shape);
}

std::optional<PackedRows> packed_rows(const Quantised& matrix, bool by_column) {
  const auto& [codes, scale, zero, axis, block] = matrix;
  if (codes.rank() != 2 || !fits_a_byte(codes) ||
      !std::ranges::all_of(Wires{codes, scale, zero}, is_constant))
    return std::nullopt;
  const int inner = by_column ? 0 : 1;
  const std::int64_t rows = codes.size(1 - inner);
  const std::int64_t length = codes.size(inner);
  const std::int64_t bits = bits_in(codes.type);
  const std::int64_t in_word = word_bits / bits;
  const std::int64_t wide = ceil_div(length, in_word);
  const bool is_blocked = block > 0 && axis == inner && block % in_word == 0;
  const bool is_by_row = scale.shape().elements() == 1 || (block == 0 && axis != inner);
  if (!is_blocked && !is_by_row) return std::nullopt;

  const int shift = is_signed(codes) ? 1 << (bits - 1) : 0;
  const PackedIntegers stored = codes.builder->packed(codes);
  const Wire words =
      words_from(*codes.builder, {rows, wide}, bits, [&](std::int64_t word, std::int64_t place) {
        const std::int64_t k = word % wide * in_word + place;
        return k < length
                   ? stored[by_column ? k * rows + word / wide : word / wide * length + k] + shift
                   : 0;
      });
  const auto for_each_block = [&](const Wire& x) {
    return is_blocked && x.rank() == 2
               ? permuted(x, {1 - inner, inner})
               : expanded(reshaped(x, {-1, 1}), {rows, is_blocked ? ceil_div(length, block) : 1});
  };
  const Wire zeros =
      is_all(zero, (1 << (bits - 1)) - shift)
          ? Wire()
          : for_each_block((zero ? held_as(zero, scale.type) : scale.like(0)) + shift);
  return PackedRows{words,
                    for_each_block(scale),
                    zeros,
                    {bits, is_blocked ? std::min(block, wide * in_word) : wide * in_word, length}};
}

Wire as_words(const Wire& bytes, const Shape& shape) {
  Builder& builder = *bytes.builder;
  return reshaped(builder.constant({ElementType::int32, builder.packed(bytes).words}), shape);
}

Wire ByteProduct::exactly(const Wire& x, const Wire& x_zero, const Wire& w,
                          const Wire& w_zero) const {
  const std::optional<ByteOperands> operands = ByteOperands::of(*this, x, x_zero, w, w_zero);
  return operands ? operands->sums(*this) : Wire();
}

Wire ByteProduct::of_dequantised(const Wire& x, const Wire& w) const {
  // A longer sum of differences of bytes may overflow.
  constexpr std::int64_t most_terms = 1 << 15;
  const Quantised* left = x.builder->quantised_behind(x);
  const Quantised* right = x.builder->quantised_behind(w);
  if (left == nullptr || right == nullptr || x.type != ElementType::float32 ||
      filter.with(-1, 1).elements() > most_terms || !is_constant(left->scale) ||
      !is_constant(right->scale) || left->scale.shape().elements() != 1 || right->block > 0 ||
      (right->scale.shape().elements() != 1 && right->axis != column_axis))
    return {};
  std::vector<double> scales = numbers_of(reshaped(right->scale, {-1}));
  for (double& scale : scales) scale *= number_of(left->scale);
  const auto is_ordinary = [](double scale) { return scale > 0x1p-60 && scale < 0x1p60; };
  if (!std::ranges::all_of(scales, is_ordinary)) return {};
  const auto operands = ByteOperands::of(*this, left->codes, left->zero, right->codes, right->zero);
  // With zero points on the right, unscaled sums would overflow halves, and scaled ones cancel.
  if (!operands || operands->w_zero) return {};

  // The factor keeps the scales near 1, where an engine that holds them as halves loses least.
  const double factor = std::ldexp(1.0, std::ilogb(std::ranges::max(scales)));
  const Wire near_one =
      constant(x, x.type, {std::ssize(scales)}, [&](std::int64_t i) { return scales[i] / factor; });
  return apply({operands->x, operands->words, operands->x_zero, near_one}, factor);
}

ByteProduct byte_matmul(const Wire& a, const Wire& b, bool transposes_b) {
  const std::int64_t depth = b.size(transposes_b ? 1 : 0);
  const std::int64_t columns = b.size(transposes_b ? 0 : 1);
  require(a.rank() > 0 && a.size(-1) == depth, "the inner sizes of {} and {} differ",
          to_string(a.spec()), to_string(b.spec()));
  return {{depth, columns},
          [=](std::int64_t /*tap*/, std::int64_t k, std::int64_t column) {
            return transposes_b ? column * depth + k : k * columns + column;
          },
          transposes_b ? 0 : 1,
          a.rank() - 1,
          [](const Wires& operands, double factor) {
            return op("integer_matmul", operands, IntegerMatmulOptions{factor});
          }};
}

Wire packed_matmul(const Wire& a, const Wire& b, bool transposes_b, const Wire& bias) {
  const Quantised* weights = a.builder->quantised_behind(b);
  if (weights == nullptr || b.rank() != 2 || is_constant(a)) return {};
  if (const Wire y = byte_matmul(a, b, transposes_b).of_dequantised(a, b)) return plus(y, bias);
  const std::optional<PackedRows> rows = packed_rows(*weights, !transposes_b);
  return rows ? op("matmul", {a, rows->floats(), bias}, MatmulOptions{.transpose_b = true})
              : Wire();
}

}  // namespace lockstep::lowering
