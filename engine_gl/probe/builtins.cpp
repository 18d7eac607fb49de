#include <numbers>

#include "common/base/text.h"
#include "engine_gl/probe/probe.h"

namespace lockstep::gl {
namespace {

/// What GLSL ES allows, as Khronos's conformance tests enforce it: the larger of two errors.
struct Allowance {
  const char* text;
  double ulps = 0;
  double absolute = 0;
  double ulps_for_each_x = 0;
};

struct Builtin {
  const char* function;
  const char* expression;
  double (*truth)(double x, double y);
  double low;
  double high;
  Allowance allowed;
};

std::vector<Builtin> builtins() {
  using std::numbers::pi;
  constexpr Allowance exponential{"3 + 2 abs(x) ULP", 3, 0, 2};
  constexpr Allowance logarithm{"3 ULP, or 2^-21", 3, 0x1p-21};
  constexpr Allowance trigonometry{"2^-11", 0, 0x1p-11};
  constexpr Allowance from_exp{"what exp leaves", 8, 0x1p-20};
  constexpr Allowance angle{"4096 ULP", 4096};
  const auto exp = [](double x, double) { return std::exp(x); };
  const auto log = [](double x, double) { return std::log(x); };
  return {
      {"add", "x + y", [](double x, double y) { return x + y; }, 1, 100, {"1 ULP", 1}},
      {"mul", "x * y", [](double x, double y) { return x * y; }, 1, 100, {"1 ULP", 1}},
      {"div", "x / y", [](double x, double y) { return x / y; }, 1, 100, {"2.5 ULP", 2.5}},
      {"sqrt", "sqrt(x)", [](double x, double) { return std::sqrt(x); }, 1, 100, {"4.5 ULP", 4.5}},
      {"inversesqrt",
       "inversesqrt(x)",
       [](double x, double) { return 1 / std::sqrt(x); },
       1,
       100,
       {"2 ULP", 2}},
      {"exp", "exp(x)", exp, -10, 10, exponential},
      {"exp", "exp(x)", exp, -87, 87, exponential},
      {"log", "log(x)", log, 2, 1000, logarithm},
      {"log", "log(x)", log, 0.99, 1.01, logarithm},
      {"sin", "sin(x)", [](double x, double) { return std::sin(x); }, -pi, pi, trigonometry},
      {"cos", "cos(x)", [](double x, double) { return std::cos(x); }, -pi, pi, trigonometry},
      {"tanh", "tanh(x)", [](double x, double) { return std::tanh(x); }, -0.01, 0.01, from_exp},
      {"sinh", "sinh(x)", [](double x, double) { return std::sinh(x); }, -0.01, 0.01, from_exp},
      {"asin", "asin(x)", [](double x, double) { return std::asin(x); }, -1, 1, trigonometry},
      {"acos", "acos(x)", [](double x, double) { return std::acos(x); }, -1, 1, angle},
      {"atan", "atan(x)", [](double x, double) { return std::atan(x); }, -10, 10, angle},
  };
}

BuiltinError measure(GlDevice& device, const Builtin& builtin) {
  constexpr int samples = 1 << 16;
  std::vector<std::array<float, 2>> operands(samples);
  for (int i = 0; i < samples; ++i) {
    const auto place = [&](double share) {
      return static_cast<float>(std::lerp(builtin.low, builtin.high, share));
    };
    // Steps of the golden ratio spread y evenly, whatever x is.
    operands[i] = {place((i + 0.5) / samples), place(std::fmod(i * std::numbers::phi, 1.0))};
  }
  const std::vector<float> results = RawDraw{builtin.expression}.run(device, operands);

  const Allowance& allowed = builtin.allowed;
  BuiltinError worst{.function = builtin.function,
                     .range = fmt::format("{:.3g} to {:.3g}", builtin.low, builtin.high),
                     .allowed = allowed.text};
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [x, y] = operands[i];
    const double truth = builtin.truth(x, y);
    const double ulp = std::ldexp(1.0, std::max(std::ilogb(truth), -126) - 23);
    const double error = std::isfinite(results[i]) ? std::abs(results[i] - truth) : 1e38;
    const double bound = (allowed.ulps + allowed.ulps_for_each_x * std::abs(x)) * ulp;
    worst.ulps = std::max(worst.ulps, error / ulp);
    worst.absolute = std::max(worst.absolute, error);
    worst.share = std::max(worst.share, error / std::max(bound, allowed.absolute));
  }
  return worst;
}

}  // namespace

std::vector<BuiltinError> measure_builtins(GlDevice& device) {
  return collect<BuiltinError>(builtins(), std::bind_front(measure, std::ref(device)));
}

}  // namespace lockstep::gl
