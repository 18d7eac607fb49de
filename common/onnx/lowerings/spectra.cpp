// A Fourier transform is a product with a table of cosines and sines.

#include <numbers>

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

struct Transform {
  /// `x` is [..., time, 1 or 2]. It is cut to the transform's length, or padded with zeros.
  Wire of(const Wire& x) const {
    require(length > 0, "its length must be above 0");
    const std::int64_t parts = x.size(-1);
    require(parts == 1 || parts == 2, "its last axis must have 1 or 2 elements");
    const bool gives_reals = is_inverse && is_one_sided;
    const std::int64_t half = length / 2 + 1;
    const std::int64_t terms = std::min(x.size(-2), gives_reals ? half : length);
    const std::int64_t results = is_one_sided && !is_inverse ? half : length;
    const std::int64_t width = gives_reals ? 1 : 2;
    const auto weight = [&](std::int64_t i) {
      const auto [row, column] = std::div(i, results * width);
      const std::int64_t term = row / parts;
      const double turn =
          static_cast<double>(term * (column / width) % length) / static_cast<double>(length);
      // An imaginary term is a quarter of a turn ahead, and an imaginary result looks a quarter
      // back.
      const double phase =
          (is_inverse ? turn : -turn) + static_cast<double>(row % parts - column % width) / 4;
      const double cosine = std::cos(2 * std::numbers::pi * phase);
      const bool has_mirror = gives_reals && term > 0 && 2 * term < length;
      return (std::abs(cosine) < 1e-15 ? 0 : cosine) * (has_mirror ? 2 : 1) /
             (is_inverse ? static_cast<double>(length) : 1);
    };
    Dims shape = x.shape();
    shape.pop_back();
    shape.back() = terms * parts;
    const Wire signal = reshaped(part(x, -2, 0, terms), shape);
    Wire y = matrix_product(signal, constant(x, x.type, {terms * parts, results * width}, weight));
    if (x.builder->is_literal()) {
      // In each of its stages, a fast transform rounds sums as large as the whole signal's.
      const double stages = std::bit_width<std::uint64_t>(length);
      const Wire size = reduced("sum", signal("abs"), {-1}) *
                        (is_inverse ? stages / static_cast<double>(length) : stages);
      y = y + size - size;
    }
    shape.back() = results;
    shape.push_back(width);
    return reshaped(y, shape);
  }

  std::int64_t length;
  bool is_one_sided;
  bool is_inverse = false;
};

std::int64_t integer_in(const Wire& scalar) { return integers_of(reshaped(scalar, {1}))[0]; }

Wire lower_dft(const Site& n) {
  const int axis =
      n[0].resolved(n.optional(2) ? integer_in(n[2]) : n.integer("axis", n.opset < 20 ? 1 : -2));
  require(axis < n[0].rank() - 1, "it cannot transform its last axis");
  Transform transform{n[0].size(axis), n.flag("onesided"), n.flag("inverse")};
  if (transform.is_one_sided && transform.is_inverse) transform.length = 2 * (transform.length - 1);
  if (n.optional(1)) transform.length = integer_in(n[1]);
  Dims order = last_axes(n[0], 0);
  std::swap(order[axis], order[order.size() - 2]);
  return permuted(transform.of(permuted(n[0], order)), order);
}

Wire lower_stft(const Site& n) {
  const Wire signal = n[0].rank() == 2 ? with_axis(n[0], 2) : n[0];
  const std::int64_t step = integer_in(n[1]);
  const std::int64_t length = n.optional(3)   ? integer_in(n[3])
                              : n.optional(2) ? n[2].size(0)
                                              : signal.size(1);
  require(step > 0 && length > 0 && length <= signal.size(1), "its frames do not fit its signal");
  const Wire places =
      iota(signal, (signal.size(1) - length) / step + 1, 0, 2) * step + iota(signal, length);
  const Wire frames = op("gather", {signal, places}, AxisOptions{1});
  return Transform{length, n.flag("onesided", true)}.of(
      n.optional(2) ? frames * reshaped(n[2], {length, 1}) : frames);
}

/// Each band is a triangle between its neighbours' centres, which are whole bins.
Wire lower_mel_weight_matrix(const Site& n) {
  const std::int64_t bands = integer_in(n[0]);
  const std::int64_t length = integer_in(n[1]);
  const auto mels = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double low = mels(number_of(n[3]));
  const double step = (mels(number_of(n[4])) - low) / static_cast<double>(bands + 2);
  const double rate = number_of(n[2]);
  const auto bin_at = [&](std::int64_t point) {
    const double hertz = 700 * (std::pow(10, (low + step * static_cast<double>(point)) / 2595) - 1);
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  const Wire weights =
      constant(n[0], ElementType::float32, {length / 2 + 1, bands}, [&](std::int64_t i) {
        const auto [row, band] = std::div(i, bands);
        const auto bin = static_cast<double>(row);
        const double centre = bin_at(band + 1);
        const double edge = bin_at(bin < centre ? band : band + 2);
        return bin == centre    ? 1
               : edge == centre ? 0
                                : std::max((bin - edge) / (centre - edge), 0.0);
      });
  return converted(weights, n.type("output_datatype", ElementType::float32));
}

}  // namespace

void add_spectra(Lowerings& table) {
  table["DFT"] = lower_dft;
  table["STFT"] = lower_stft;
  table["MelWeightMatrix"] = lower_mel_weight_matrix;
}

}  // namespace lockstep::lowering
