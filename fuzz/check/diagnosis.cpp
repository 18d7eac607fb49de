// Each guess at a fault changes the operands as that fault would, and stands if the result then
// fits.

#include "fuzz/check/diagnosis.h"

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

/// Those of bfloat16, and of float16 and TF32.
constexpr std::array narrow_mantissas{8, 11};

double with_bits(double value, int bits, double (*round)(double)) {
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  return std::ldexp(round(std::ldexp(mantissa, bits)), exponent - bits);
}

class Diagnosis {
 public:
  Diagnosis(const Evaluation& probe, const HostTensor& result, const Arithmetic& arithmetic)
      : probe_(probe),
        arithmetic_(arithmetic),
        factors_(probe.entry.summands == Summands::products ? 2 : 1) {
    // Some that are wrong, and some from all over.
    constexpr std::int64_t sample_size = 32;
    std::int64_t flat = 0;
    std::int64_t wrong = 0;
    for_each_index(probe.expected().sizes, [&](const Index& at) {
      const double got = result.at(flat);
      const bool is_wrong = wrong < sample_size && !accepts(probe, at, got);
      wrong += is_wrong ? 1 : 0;
      if (flat++ % (result.elements() / sample_size + 1) == 0 || is_wrong)
        sample_.emplace_back(at, got);
    });
  }

  std::string lost_term() const {
    for (std::size_t i = 0; i < factors_; ++i) {
      const Index& sizes = probe_.operands[i].sizes;
      for (int end = 1; end <= sizes.rank(); ++end) {
        for (int first = 0; first < end; ++first) {
          const std::int64_t length = sizes.part(first, end).product();
          const std::int64_t inner = sizes.part(end, sizes.rank()).product();
          const auto fits_without = [&](std::int64_t term) {
            return length > 1 && fits([&](std::size_t operand, std::int64_t flat, double value) {
                     return operand == i && flat / inner % length == term ? 0 : value;
                   });
          };
          if (fits_without(length - 1)) return "the last term is missing";
          if (fits_without(0)) return "the first term is missing";
        }
      }
    }
    return "";
  }

  std::string lost_bits() const {
    for (const int bits : narrow_mantissas) {
      for (const auto round : std::to_array<double (*)(double)>({std::nearbyint, std::trunc})) {
        const auto rounded = [&](std::size_t, std::int64_t, double value) {
          return with_bits(value, bits, round);
        };
        if (fits(rounded)) return fmt::format("operands keep {} bits", bits);
      }
    }
    for (const int bits : narrow_mantissas) {
      const auto is_rounded = [&](const Index& at, double got) {
        const double wanted = probe_.expected().at(at).value;
        return with_bits(got, bits, std::trunc) == got &&
               std::abs(got - wanted) <= std::ldexp(1 + std::abs(wanted), 4 - bits);
      };
      const auto needs_no_more = [&](const Index& at, double /*got*/) {
        return with_bits(probe_.expected().at(at).value, bits, std::trunc) ==
               probe_.expected().at(at).value;
      };
      const int declared = std::min(significant_bits(arithmetic_.accumulator),
                                    significant_bits(arithmetic_.results));
      if (bits < declared && holds_for_all(is_rounded) && !holds_for_all(needs_no_more))
        return fmt::format("sums keep {} bits", bits);
    }
    return "";
  }

  std::string scaling() const {
    double factor = not_a_number;
    const bool is_common = holds_for_all([&](const Index& at, double got) {
      const double wanted = probe_.expected().at(at).value;
      if (std::isnan(factor)) factor = got / wanted;
      return got == wanted * factor || std::abs(got / (wanted * factor) - 1) < 1e-6 ||
             (got == 0 && wanted == 0);
    });
    if (is_common && factor == 0) return "results are 0";
    // One result is always some multiple of the right one.
    return is_common && sample_.size() > 1
               ? fmt::format("results are {:.6g} times what they should be", factor)
               : "";
  }

 private:
  bool accepts(const Evaluation& step, const Index& at, double got) const {
    return step.expected().at(at).stored_as(arithmetic_.results).accepts(got);
  }

  bool holds_for_all(auto test) const {
    return std::ranges::all_of(sample_,
                               [&](const auto& each) { return test(each.first, each.second); });
  }

  /// `change` gets each element of the operands that are summed.
  bool fits(const std::function<double(std::size_t operand, std::int64_t flat, double value)>&
                change) const {
    std::vector<std::shared_ptr<const Operand>> operands(probe_.operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (probe_.operands.optional(i) == nullptr) continue;
      Operand changed = probe_.operands[i];
      for (std::int64_t flat = 0; i < factors_ && flat < std::ssize(changed.values); ++flat)
        changed.values.to_edit()[flat] = change(i, flat, changed.values[flat]);
      operands[i] = std::make_shared<Operand>(std::move(changed));
    }
    Operands in(std::move(operands));
    in.summing = probe_.operands.summing;
    const Evaluation guess(probe_.entry, probe_.options, std::move(in));
    return holds_for_all([&](const Index& at, double got) { return accepts(guess, at, got); });
  }

  const Evaluation& probe_;
  Arithmetic arithmetic_;
  std::size_t factors_;
  std::vector<std::pair<Index, double>> sample_;
};

}  // namespace

std::string diagnose(const Evaluation& probe, const HostTensor& result,
                     const Arithmetic& arithmetic) {
  const Evaluation as_declared = probe.under(arithmetic);
  const Diagnosis diagnosis(as_declared, result, arithmetic);
  for (const auto guess : {&Diagnosis::scaling, &Diagnosis::lost_term, &Diagnosis::lost_bits}) {
    if (std::string found = (diagnosis.*guess)(); !found.empty()) return found;
  }
  return "";
}

}  // namespace lockstep::fuzz
