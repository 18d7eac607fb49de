#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

using std::int32_t;

auto arithmetic(auto expression) {
  return elementwise(binary(expression), lanes<Wrapping, Wrapping, Wrapping>(expression));
}

auto on_numbers(auto function) {
  return elementwise(each<float, float, float>(function),
                     each<int32_t, int32_t, int32_t>(function));
}

auto from_libm(float (*function)(float, float)) {
  return elementwise(each<float, float, float>(function));
}

/// A floored division, in a type wide enough that nothing rounds or overflows on the way.
template <class Wide>
struct Floored {
  Wide quotient;
  Wide remainder;
};

template <class Wide>
Floored<Wide> from_truncated(Wide quotient, Wide remainder, Wide divisor) {
  if (remainder == 0 || (remainder < 0) == (divisor < 0)) return {quotient, remainder};
  return {quotient - 1, remainder + divisor};
}

Floored<double> floored(float a, float b) {
  const double remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  return from_truncated<double>(std::round((a - remainder) / b), remainder, b);
}

Floored<std::int64_t> floored(int32_t a, int32_t b) {
  if (b == 0) return {0, 0};
  return from_truncated<std::int64_t>(std::int64_t{a} / b, std::int64_t{a} % b, b);
}

float narrowed(double value) { return to_float(value); }
int32_t narrowed(std::int64_t value) { return static_cast<int32_t>(value); }

}  // namespace

void add_arithmetic_kernels(Kernels& kernels) {
  kernels["add"] = arithmetic([](auto a, auto b) { return a + b; });
  kernels["sub"] = arithmetic([](auto a, auto b) { return a - b; });
  kernels["mul"] = arithmetic([](auto a, auto b) { return a * b; });
  kernels["div"] = elementwise(binary([](Floats a, Floats b) { return a / b; }));
  kernels["minimum"] = on_numbers(smaller);
  kernels["maximum"] = on_numbers(larger);
  kernels["squared_difference"] = arithmetic([](auto a, auto b) { return (a - b).square(); });
  kernels["floor_div"] =
      on_numbers([](auto a, auto b) { return narrowed(floored(a, b).quotient); });
  kernels["mod"] = on_numbers([](auto a, auto b) { return narrowed(floored(a, b).remainder); });
  kernels["pow"] = from_libm(std::pow);
  kernels["atan2"] = from_libm(std::atan2);
}

}  // namespace lockstep::cpu
