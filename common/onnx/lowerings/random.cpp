// Noise is drawn at import, so that every engine and every run gets the same.

#include <numbers>

#include "common/base/split_mix.h"
#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

/// A node without a seed goes by its name, so that no two give the same noise.
SplitMix numbers_for(const Site& n) {
  if (n.has("seed")) return SplitMix(std::bit_cast<std::uint64_t>(n.number("seed")));
  std::uint64_t seed = 0;
  for (const unsigned char letter : n.builder.node()) seed = SplitMix(seed + letter).next();
  return SplitMix(seed);
}

Wire noise(const Site& n, const Shape& shape, const std::function<double(SplitMix&)>& draw) {
  SplitMix numbers = numbers_for(n);
  return n.builder.constant(ElementType::float32, shape,
                            [&](std::int64_t) { return draw(numbers); });
}

/// From 0 to below 1, in a `float32` too.
double unit_float(SplitMix& numbers) { return std::floor(numbers.unit() * 0x1p24) * 0x1p-24; }

/// The op takes its shape and its type from its operand, if it has one.
Wire drawn(const Site& n, const std::function<double(SplitMix&)>& draw) {
  const Wire like = n.optional(0);
  return converted(noise(n, like ? like.shape() : Shape(n.integers("shape")), draw),
                   n.type("dtype", like ? like.type : ElementType::float32));
}

Wire lower_random_uniform(const Site& n) {
  const double low = n.number("low", 0);
  const double width = n.number("high", 1) - low;
  return drawn(n, [&](SplitMix& numbers) { return low + width * unit_float(numbers); });
}

/// By Box and Muller's transform.
Wire lower_random_normal(const Site& n) {
  const double mean = n.number("mean", 0);
  const double scale = n.number("scale", 1);
  return drawn(n, [&](SplitMix& numbers) {
    const double radius = std::sqrt(-2 * std::log(1 - numbers.unit()));
    return mean + scale * radius * std::cos(2 * std::numbers::pi * numbers.unit());
  });
}

/// The class whose stretch of the running total holds a uniform number.
Wire lower_multinomial(const Site& n) {
  require(n[0].rank() == 2, "it takes a matrix");
  const Wire totals = with_axis(n[0]("softmax", SoftmaxOptions{})("cumsum", CumsumOptions{1}), 1);
  const Wire marks = noise(n, {n[0].size(0), n.integer("sample_size", 1), 1}, unit_float) *
                     part(totals, 2, n[0].size(1) - 1, 1);
  const Wire is_passed = binary("less_equal", part(totals, 2, 0, n[0].size(1) - 1), marks);
  return held_as(is_passed, n.type("dtype", ElementType::int32))("sum", ReduceOptions{Dims{2}});
}

}  // namespace

bool is_random(std::string_view op) {
  return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial";
}

void add_random(Lowerings& table) {
  table["RandomUniform"] = table["RandomUniformLike"] = lower_random_uniform;
  table["RandomNormal"] = table["RandomNormalLike"] = lower_random_normal;
  table["Bernoulli"] = [](const Site& n) {
    return held_as(noise(n, n[0].shape(), unit_float) < n[0], n.type("dtype", n[0].type));
  };
  table["Multinomial"] = lower_multinomial;
}

}  // namespace lockstep::lowering
