#include "fuzz/generate/values.h"

#include <cfloat>
#include <numeric>

#include "common/base/split_mix.h"
#include "common/tensor/rounding.h"

namespace lockstep::fuzz {
namespace {

/// Larger inputs are drawn from a seed in the case, and are not listed.
constexpr std::int64_t most_listed = 1 << 14;

constexpr auto special_floats = std::to_array<double>(
    {not_a_number, not_a_number, infinity, -infinity, -infinity, 0.0,     -0.0,     0.0,   1,
     -1,           0.5,          -2.5,     FLT_MAX,   -FLT_MAX,  FLT_MIN, -FLT_MIN, 1e-40, -1e-40,
     1e25,         -1e25,        65504,    1e5,       0x1p24,    88.5,    -100});
constexpr auto special_integers = std::to_array<double>(
    {INT32_MIN, INT32_MAX, INT32_MIN + 1, 0, 0, 1, -1, -1, 0x1p24 + 1, -0x1p24 - 1, 65536, 46341});

Input listed(const TensorSpec& spec, auto next_value) {
  HostTensor tensor(spec);
  for (std::int64_t i = 0; i < tensor.elements(); ++i) tensor.set(i, next_value());
  return Input::holding("", std::move(tensor));
}

Input distinct_integers(Rng& rng, const TensorSpec& spec, const Domain& domain) {
  std::vector<std::int64_t> values(spec.shape.elements());
  std::iota(values.begin(), values.end(), domain.low >= 0 ? 1 : -std::ssize(values) / 2);
  rng.shuffle(values);
  return listed(spec, [next = values.begin()]() mutable { return static_cast<double>(*next++); });
}

Input booleans(Rng& rng, const TensorSpec& spec, SplitMix numbers) {
  // Mostly one value, or `any` and `all` would always give the same answer.
  const double share = rng.pick({0.5, 0.5, 0.0, 1.0, 0.05, 0.95});
  return listed(spec, [&] { return numbers.unit() < share ? 1 : 0; });
}

Input wide_floats(Rng& rng, const TensorSpec& spec, const Domain& domain, SplitMix numbers,
                  bool may_be_extreme) {
  const double spread = may_be_extreme ? rng.pick({3, 10, 30, 127}) : rng.pick({3, 10, 25});
  const double centre = may_be_extreme && spread < 100 && rng.chance(0.3)
                            ? static_cast<double>(rng.between(-95, 95))
                            : 0;
  const double negative = domain.low >= 0 ? 0.05 : rng.pick({0.5, 0.5, 0.5, 0.0, 1.0});
  return listed(spec, [&] {
    const auto exponent = static_cast<int>(std::floor(centre + (2 * numbers.unit() - 1) * spread));
    const double magnitude = std::ldexp(1 + numbers.unit(), exponent);
    return numbers.unit() < negative ? -magnitude : magnitude;
  });
}

Input coarse_values(Rng& rng, const TensorSpec& spec, const Random& plain) {
  HostTensor tensor = *Input{"", spec, plain}.values();
  const double grain = rng.pick({1.0, 0.5});
  const bool is_uniform = rng.chance(tensor.elements() == 1 ? 0.6 : 0.08);
  const double same = rng.pick({0, 1, 1, -1, 2});
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    const double rounder = is_uniform ? same : std::round(tensor.at(i) / grain) * grain + 0.0;
    if (rounder >= plain.low && rounder <= plain.high) tensor.set(i, rounder);
  }
  return Input::holding("", std::move(tensor));
}

Input lifelike_floats(Rng& rng, const TensorSpec& spec, const Domain& domain, const Random& plain,
                      double masked) {
  enum Kind : std::uint8_t { scaled, shifted, outliers, masks, same_rows, flat_rows };
  const double is_listable = spec.shape.rank() > 0 && spec.shape.elements() <= 1 << 20 ? 1 : 0;
  const int kind = rng.weighted({2, domain.offsets, is_listable, is_listable * domain.masks,
                                 is_listable / 2, is_listable / 2});
  if (kind == scaled || kind == shifted) {
    const double scale = kind == scaled ? rng.pick({1e-4, 3e-3, 0.05, 30.0, 1000.0}) : 1;
    const double sign = domain.low >= 0 || rng.coin() ? 1 : -1;
    const double offset = kind == shifted ? sign * rng.pick({8, 120, 1000, 3000}) : 0;
    return {"", spec, Random{plain.seed, plain.low * scale + offset, plain.high * scale + offset}};
  }

  HostTensor tensor = *Input{"", spec, plain}.values();
  apply_pattern(rng, tensor, static_cast<RowPattern>(kind - outliers),
                kind == masks ? masked : 100);
  return Input::holding("", std::move(tensor));
}

Input with_specials(Rng& rng, const TensorSpec& spec, const Random& plain, SplitMix numbers) {
  HostTensor tensor = *Input{"", spec, plain}.values();
  std::span<const double> specials =
      spec.dtype == DType::float32 ? std::span<const double>(special_floats) : special_integers;
  // One kind alone, or one among many plain values, shows what a mix of them would hide.
  if (rng.chance(0.4)) specials = specials.subspan(rng.between(0, std::ssize(specials) - 1), 1);
  const double share = rng.pick({0.0, 0.1, 0.4, 1.0});
  const std::int64_t certain = rng.between(0, std::max<std::int64_t>(tensor.elements() - 1, 0));
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    if (i == certain || numbers.unit() < share)
      tensor.set(i, specials[numbers.next() % specials.size()]);
  }
  return Input::holding("", std::move(tensor));
}

}  // namespace

void apply_pattern(Rng& rng, HostTensor& tensor, RowPattern pattern, double value) {
  const std::span<float> all = tensor.values<float>();
  const std::int64_t width = tensor.shape()[-1];
  const std::int64_t outlier = rng.between(0, std::max<std::int64_t>(width - 1, 0));
  for (std::int64_t first = 0; first < tensor.elements(); first += width) {
    const std::span<float> row = all.subspan(first, width);
    if (pattern == RowPattern::outliers) {
      for (std::int64_t column = outlier % 397; column < width; column += 397)
        row[column] *= static_cast<float>(value);
    } else if (pattern == RowPattern::masks) {
      const std::int64_t length = rng.between(0, width - 1);
      std::ranges::fill(rng.coin() ? row.first(length) : row.last(length),
                        static_cast<float>(value));
    } else {
      for (std::int64_t i = 0; i < width; ++i)
        row[i] = pattern == RowPattern::same_rows ? all[i] : row[0];
    }
  }
}

Listed held_as(ElementType type, const Listed& values) {
  if (values->dtype() != DType::float32 || size_of(type) >= 4) return values;
  auto rounded = std::make_shared<HostTensor>(*values);
  round_to(type, rounded->values<float>());
  return rounded;
}

ValueMode draw_value_mode(Rng& rng) {
  return static_cast<ValueMode>(rng.weighted({40, 25, 15, 20, 10}));
}

Input draw_input(Rng& rng, const TensorSpec& spec, ValueMode mode, const Domain& domain,
                 const Promises& promises) {
  const std::int64_t seed = rng.between(0, 999'999);
  const SplitMix numbers(seed);
  const std::int64_t elements = spec.shape.elements();
  const bool floats = spec.dtype == DType::float32;
  const Random small_integers{seed, domain.low >= 0 ? 1.0 : -3.0, 3, true};
  const Random in_domain = floats ? Random{seed, domain.low, domain.high}
                                  : Random{seed, std::floor(domain.low), std::ceil(domain.high)};

  if (floats && mode == ValueMode::lifelike)
    return lifelike_floats(rng, spec, domain, in_domain,
                           promises.special_values ? -infinity : -3e4);
  if (elements > most_listed)
    return {"", spec, mode == ValueMode::integers ? small_integers : in_domain};
  if (spec.dtype == DType::boolean) return booleans(rng, spec, numbers);
  switch (mode) {
    case ValueMode::integers:
      return elements <= 128 && rng.chance(0.7) ? distinct_integers(rng, spec, domain)
                                                : Input{"", spec, small_integers};
    case ValueMode::lifelike:
    case ValueMode::moderate: return {"", spec, in_domain};
    case ValueMode::coarse: return coarse_values(rng, spec, in_domain);
    case ValueMode::wide:
      if (floats) return wide_floats(rng, spec, domain, numbers, promises.special_values);
      return {
          "", spec,
          promises.large_integers ? Random{seed, INT32_MIN, INT32_MAX} : Random{seed, -4096, 4096}};
    default: return with_specials(rng, spec, rng.coin() ? small_integers : in_domain, numbers);
  }
}

}  // namespace lockstep::fuzz
