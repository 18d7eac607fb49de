#include "fuzz/reference/noise.h"

#include <cmath>
#include <limits>

#include "common/base/split_mix.h"
#include "common/tensor/rounding.h"

// The loops have no branches and compare no floats, so that they become vector code.

namespace lockstep::fuzz {
namespace {

constexpr std::uint32_t sign_bit = 0x80000000;
constexpr std::uint32_t exponent_bits = 0x7f800000;

inline std::uint32_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }
inline std::uint32_t size_bits(float value) { return bits_of(value) & ~sign_bit; }

/// `value`, negated if `like` is negative.
inline float signed_as(float like, float value) {
  return std::bit_cast<float>(bits_of(value) ^ (bits_of(like) & sign_bit));
}

inline float either(bool is_first, float first, float second) {
  const std::uint32_t mask = is_first ? ~0U : 0;
  return std::bit_cast<float>((bits_of(first) & mask) | (bits_of(second) & ~mask));
}

/// Uniform from -1 to 1, and the opposite for the opposite value.
inline float hashed(float value, std::uint32_t key) {
  std::uint32_t bits = (size_bits(value) ^ key) * 0x9e3779b1;
  bits = (bits ^ bits >> 15) * 0x85ebca6b;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35;
  return signed_as(value, static_cast<float>(static_cast<std::int32_t>(bits)) * 0x1p-31F);
}

/// For a value below 2^22.
inline float whole(float value) { return value + 0x1.8p23F - 0x1.8p23F; }

LOCKSTEP_WIDEST_LANES void add_errors(std::span<float> values, const float* pattern,
                                      const float* sizes, std::uint32_t key, float random,
                                      float systematic) {
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] += sizes[i] * (random * hashed(pattern[i], key) + signed_as(pattern[i], systematic));
}

LOCKSTEP_WIDEST_LANES void add_independent_errors(std::span<float> values, const float* sizes,
                                                  std::uint32_t key, float scale) {
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] +=
        sizes[i] * scale * hashed(std::bit_cast<float>(static_cast<std::uint32_t>(i)), key);
}

/// How one draw rounds. Its values lie `phase` of a ULP beside the format's own, so that the errors
/// differ from draw to draw, and are tied to each other just as real ones are.
struct Grid {
  float epsilon;
  float smallest_normal;
  float phase;
  /// For a quarter of a ULP of error that is each value's own. Without it, two values that lie
  /// alike would be rounded apart too seldom for a few draws to show that.
  std::uint32_t key;
  /// The mean error of a directed rounding, in ULP.
  float drift;
  /// Sizes below the one become 0, and those above the other become infinite.
  float flushed;
  float largest;
};

LOCKSTEP_WIDEST_LANES void round_onto(Grid grid, std::span<float> values, const float* pattern,
                                      float scale) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float x = pattern[i];
    const std::uint32_t size = size_bits(x);
    const float ulp = grid.epsilon * std::bit_cast<float>(std::max(size & exponent_bits,
                                                                   bits_of(grid.smallest_normal)));
    const float steps = std::bit_cast<float>(size) / ulp;
    const float shifted = steps + grid.phase;
    const bool is_exact = (bits_of(whole(steps)) == bits_of(steps)) | (size >= exponent_bits);
    const float ulps =
        signed_as(x, whole(shifted) - shifted + grid.drift) + hashed(x, grid.key) / 4;
    float error = either(is_exact, 0, ulp * ulps);
    error = either(size < bits_of(grid.flushed), -x, error);
    values[i] = either(size > bits_of(grid.largest), x * std::numeric_limits<float>::infinity(),
                       values[i] + scale * error);
  }
}

}  // namespace

void add_noise(const Noise& noise, std::span<float> values, std::span<const float> pattern,
               std::uint64_t seed, float scale) {
  SplitMix numbers(seed);
  const auto uniform = [&] { return static_cast<float>(2 * numbers.unit() - 1); };
  const auto key = static_cast<std::uint32_t>(numbers.next());
  if (!noise.random.empty() && noise.is_independent) {
    add_independent_errors(values, noise.random.data(), key, scale);
  } else if (!noise.random.empty()) {
    add_errors(values, pattern.data(), noise.random.data(), key, scale, 0);
  }
  if (!noise.systematic.empty())
    add_errors(values, pattern.data(), noise.systematic.data(), key, 0, scale * uniform());
  if (noise.format == FloatFormat::float32) return;

  const bool is_nearest = noise.mode == RoundingRule::nearest;
  const auto tiny = static_cast<float>(smallest_normal(noise.format));
  round_onto({static_cast<float>(epsilon_of(noise.format)), tiny, uniform() / 2, ~key,
              is_nearest ? 0 : uniform() / 2, !is_nearest && uniform() > 0 ? tiny : 0,
              uniform() > 0 && !noise.keeps_range ? static_cast<float>(largest_finite(noise.format))
                                                  : std::numeric_limits<float>::infinity()},
             values, pattern.data(), scale);
}

LOCKSTEP_WIDEST_LANES void scramble(std::span<float> values, std::uint64_t seed) {
  const auto key = static_cast<std::uint32_t>(SplitMix(seed).next());
  for (float& value : values) value = either(size_bits(value) == 0, 0, hashed(value, key));
}

}  // namespace lockstep::fuzz
