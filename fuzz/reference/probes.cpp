#include "fuzz/reference/probes.h"

#include "common/base/numeric.h"
#include "common/base/split_mix.h"
#include "common/tensor/read_only.h"

namespace lockstep::fuzz {
namespace {

using Values = std::function<float(SplitMix&)>;
/// Changes the first operand, once it has been filled.
using Shaping = std::function<void(HostTensor&, SplitMix&)>;

float with_sign(std::uint64_t bits, float magnitude) {
  return (bits & 1) == 0 ? magnitude : -magnitude;
}

/// From 1 to `most`, of either sign.
Values whole_numbers(std::uint64_t most) {
  return [=](SplitMix& rng) {
    const std::uint64_t bits = rng.next();
    return with_sign(bits, static_cast<float>(1 + ((bits >> 32) * most >> 32)));
  };
}

/// From 1/2 to 1, of either sign, with so many significant bits.
Values mantissas(int length) {
  return [=, unit = std::ldexp(1.0F, -length)](SplitMix& rng) {
    const std::uint64_t bits = rng.next();
    return with_sign(bits, 0.5F + unit * static_cast<float>(bits >> (65 - length) | 1));
  };
}

/// Gives each element's position in its sum, or -1 if no axis is as long as the sum.
std::function<std::int64_t(std::int64_t flat)> positions_in(const Shape& shape,
                                                            std::int64_t terms) {
  const int axis = static_cast<int>(std::ranges::find(shape, terms) - shape.begin());
  const std::int64_t inner = axis < shape.rank() ? shape.elements(axis + 1, shape.rank()) : 0;
  return [=](std::int64_t flat) { return inner > 0 ? flat / inner % terms : -1; };
}

/// Leaves about `kept` of each sum's terms, and its two ends where it runs along an axis.
Shaping thinned(std::int64_t terms, double kept, float nothing) {
  return [=](HostTensor& x, SplitMix& rng) {
    const auto position_of = positions_in(x.shape(), terms);
    const double share = kept / static_cast<double>(terms);
    std::int64_t flat = 0;
    for (float& value : x.values<float>()) {
      const std::int64_t position = position_of(flat++);
      if (rng.unit() >= share && position != 0 && position != terms - 1) value = nothing;
    }
  };
}

/// Then makes the first half of each sum positive and the second negative, so that its partial
/// sums are far larger than its result.
Shaping cancelling(const Shaping& first, std::int64_t terms) {
  return [=](HostTensor& x, SplitMix& rng) {
    first(x, rng);
    const auto position_of = positions_in(x.shape(), terms);
    std::int64_t flat = 0;
    for (float& value : x.values<float>()) {
      if (const std::int64_t position = position_of(flat++); position >= 0)
        value = 2 * position < terms ? std::abs(value) : -std::abs(value);
    }
  };
}

/// Then multiplies each by a whole number of so many bits.
Shaping enlarged(const Shaping& first, int bits) {
  return [=](HostTensor& x, SplitMix& rng) {
    first(x, rng);
    for (float& value : x.values<float>())
      value *= static_cast<float>((rng.next() | 1ULL << 63) >> (64 - bits));
  };
}

/// Then gives them a variance of about 1e-5.
Shaping shrunk(const Shaping& first) {
  return [=](HostTensor& x, SplitMix& rng) {
    first(x, rng);
    for (float& value : x.values<float>()) value *= 0x1p-8F;
  };
}

/// Leaves one of so many shares of the elements. Each element is in exactly one.
Shaping share_of(std::uint64_t share, std::uint64_t shares) {
  return [=](HostTensor& x, SplitMix& /*rng*/) {
    SplitMix lots(shares);
    for (float& value : x.values<float>())
      value = shares == 1 || lots.next() % shares == share ? value : 0;
  };
}

/// Gives each line exactly that mean, and no element that is equal to it.
Shaping balanced(std::int64_t length, float mean) {
  return [=](HostTensor& x, SplitMix& /*rng*/) {
    for (std::int64_t first = 0; length > 1 && first + length <= x.elements(); first += length) {
      const std::span<float> line = x.values<float>().subspan(first, length);
      for (std::int64_t i = 0; i < length / 2; ++i) line[length - 1 - i] = -line[i];
      if (length % 2 == 0) continue;
      line[length / 2] = line.front();
      line.back() *= 2;
    }
    for (float& value : x.values<float>()) value += mean;
  };
}

Probe probe_of(std::string_view words, const OperandSpecs& specs, const Values& values,
               const Shaping& shaping, const Values& others) {
  return {words, [=](std::uint64_t seed) {
            SplitMix rng(seed);
            std::vector<Graph::Listed> operands(specs.size());
            for (std::size_t i = 0; i < specs.size(); ++i) {
              if (!specs[i]) continue;
              const auto fill = [&](std::byte* into) {
                std::generate_n(reinterpret_cast<float*>(into), specs[i]->shape.elements(),
                                [&] { return (i == 0 ? values : others)(rng); });
              };
              HostTensor operand =
                  i == 0 ? HostTensor(*specs[i]) : read_only_tensor(*specs[i], fill);
              if (i == 0) {
                fill(operand.bytes().data());
                shaping(operand, rng);
              }
              operands[i] = std::make_shared<const HostTensor>(std::move(operand));
            }
            return operands;
          }};
}

}  // namespace

std::vector<Probe> probes_for(Summands summands, const OperandSpecs& operands, std::int64_t terms,
                              const Arithmetic& arithmetic, bool is_regrouped) {
  const int result_bits = significant_bits(arithmetic.results);
  const Values full = mantissas(std::min(significant_bits(arithmetic.operands), result_bits));
  // A sum of whole numbers is exact while their magnitudes fit the accumulator. With random signs
  // it is about their square root, and that must fit the result for a lost term to show.
  std::int64_t room = std::min(std::int64_t{3} << (significant_bits(arithmetic.accumulator) - 2),
                               std::int64_t{1} << (2 * result_bits - 4));
  // A regrouped sum is never exact, so it gets few enough terms for its bound to be below one term.
  if (is_regrouped)
    room = std::min({room, std::int64_t{1024}, std::int64_t{1} << (result_bits - 5)});
  const Values whole = whole_numbers(9 * terms <= room ? 3 : 1);
  if (summands == Summands::exponentials) {
    constexpr float vanishing = -8192;
    return {probe_of("a few large values among vanishing ones", operands, full,
                     thinned(terms, 16, vanishing), full)};
  }
  std::vector<Probe> probes;
  if (summands == Summands::moments) {
    probes = {probe_of("whole numbers whose mean is 0", operands, whole, balanced(terms, 0), whole),
              probe_of("whole numbers whose mean is 3", operands, whole, balanced(terms, 3), whole),
              probe_of("numbers so small that epsilon matters", operands, whole,
                       shrunk(balanced(terms, 0)), whole)};
    // The bound of a running mean hides a term among more than about 1,000 that are not 0.
    const std::int64_t shares = std::min<std::int64_t>(ceil_div(terms * terms, 1 << 20), 8);
    for (std::int64_t share = 0; arithmetic.sum_depth == 0 && shares > 1 && share < shares; ++share)
      probes.push_back(
          probe_of("whole numbers among zeros", operands, whole, share_of(share, shares), whole));
    probes[1].may_show_nothing = probes[2].may_show_nothing = true;
    return probes;
  }

  // An operand that is no factor only picks the terms, and its ties would ask another question.
  const auto partner = [&](const Values& factor) {
    return summands == Summands::products ? factor : full;
  };
  const std::int64_t shares = ceil_div(terms, room);
  // A fusion's probes fold all its weights anew, so a long one is left to simulated rounding.
  const std::int64_t most_shares = !is_regrouped ? 256 : result_bits > 11 ? 16 : 4;
  if (shares > most_shares) return {};
  for (std::int64_t share = 0; share < shares; ++share)
    probes.push_back(
        probe_of("small whole numbers", operands, whole, share_of(share, shares), partner(whole)));
  probes.push_back(
      probe_of("a few terms with full mantissas", operands, full, thinned(terms, 4, 0), full));
  // The bound of a narrow accumulator is too wide for that to tell it from one that is narrower.
  if (arithmetic.accumulator != FloatFormat::float32) {
    probes.push_back(
        probe_of("a few large whole numbers", operands, whole_numbers(1),
                 enlarged(thinned(terms, 4, 0), significant_bits(arithmetic.accumulator) - 3),
                 partner(whole_numbers(1))));
  }
  // A narrow result is too coarse for those to show partial sums that are as narrow as it is.
  if (significant_bits(arithmetic.accumulator) > result_bits && !is_regrouped) {
    const int bits = std::min(significant_bits(arithmetic.operands), result_bits) - 2;
    probes.push_back(probe_of("large whole numbers that cancel", operands, whole_numbers(1),
                              cancelling(enlarged(thinned(terms, 128, 0), bits), terms),
                              partner([](SplitMix&) { return 1.0F; })));
    probes.back().may_show_nothing = true;
  }
  return probes;
}

}  // namespace lockstep::fuzz
