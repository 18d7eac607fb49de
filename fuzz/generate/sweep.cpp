#include "fuzz/generate/generator.h"

#include <bit>
#include <cfloat>
#include <numbers>

#include "common/base/split_mix.h"

namespace lockstep::fuzz {
namespace {

/// How many points a sweep spends on each kind of value.
struct Density {
  std::uint32_t exponent_step;
  int mantissas;
  int quarter_turns;
  int in_domain;
};

std::vector<float> sweep_values(const Domain& domain, const Density& density, std::uint64_t seed) {
  SplitMix numbers(seed);
  std::vector<float> values{NAN, INFINITY, -INFINITY};
  const auto add_around = [&](double place) {
    const auto x = static_cast<float>(place);
    for (const float near : {std::nextafter(x, 0.0F), x, std::nextafter(x, FLT_MAX)}) {
      values.insert(values.end(), {near, -near});
    }
  };
  for (const double place : {0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 6.0, 0x1p23, 0x1p24, 0x1p31, 1e9, 7.0,
                             double{FLT_MIN}, double{FLT_MAX}, std::log(double{FLT_MAX}),
                             std::log(double{FLT_MIN}), std::log(2.0 * FLT_MAX)}) {
    add_around(place);
  }
  for (int turns = 1; turns <= density.quarter_turns; ++turns)
    add_around(turns * std::numbers::pi / 2);
  for (std::uint32_t exponent = 0; exponent < 255; exponent += density.exponent_step) {
    for (int i = 0; i < density.mantissas; ++i) {
      const auto sign_and_mantissa = static_cast<std::uint32_t>(numbers.next()) & 0x807fffff;
      values.push_back(std::bit_cast<float>(sign_and_mantissa | exponent << 23));
    }
  }
  for (int i = 0; i < density.in_domain; ++i) {
    // A third of them lie ever closer to 1, and a third far out.
    const double plain = std::lerp(domain.low, domain.high, numbers.unit());
    const std::array kinds{plain, 1 + std::ldexp(plain, -(i % 23)), 30 * plain};
    values.push_back(static_cast<float>(kinds.at(i % 3)));
  }
  return values;
}

}  // namespace

bool can_be_swept(const Op& op) {
  // Only elementwise ops do without a recipe; an alpha can keep its default.
  const bool elementwise = !builtin_entries().at(op.name).recipe ||
                           (op.attributes.size() == 1 && op.attributes[0].name == "alpha");
  return elementwise && op.parameters.size() <= 2 && op.dtypes.front() == DType::float32;
}

Case sweep_case(const Op& op) {
  const Domain& domain = builtin_entries().at(op.name).domain;
  Case sweep{"a sweep of " + op.name};
  std::vector<Id> operands;
  const auto add = [&](const char* name, const Density& density, std::uint64_t seed,
                       bool as_column) {
    const std::vector<float> values = sweep_values(domain, density, seed);
    const Shape shape = as_column ? Shape{std::ssize(values), 1} : Shape{std::ssize(values)};
    operands.push_back(
        sweep.graph.add_input(Input::holding(name, HostTensor(shape, std::span(values)))));
  };
  if (op.parameters.size() == 1) {
    add("x", {1, 24, 700, 9000}, 1, false);
  } else {
    add("a", {1, 1, 0, 60}, 1, true);
    add("b", {5, 1, 0, 45}, 2, false);
  }
  sweep.graph.add_step({op.name, operands, {}, "y"});
  return sweep;
}

}  // namespace lockstep::fuzz
