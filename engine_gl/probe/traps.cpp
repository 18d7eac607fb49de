#include "common/base/text.h"
#include "engine_gl/probe/probe.h"

namespace lockstep::gl {
namespace {

struct Trap {
  const char* name;
  RawDraw draw;
  std::array<float, 2> operands;
  float wanted;
  bool repeatable = true;
};

constexpr float nan = NAN;
constexpr float inf = INFINITY;

// clang-format off
constexpr auto traps = std::to_array<Trap>({
    {"a loop of 100,000 steps", {"count_to(x, y)"}, {1e5, 1}, 1e5},
    {"1.0001 through a sampler without highp", {"texelFetch(careless, at, 0).x"}, {1.0001F}, 1.0001F},
    {"1e6 through a sampler without highp", {"texelFetch(careless, at, 0).x"}, {1e6}, 1e6},
    {"300 * 300 in an int without highp", {"medium_product(i, j)"}, {300, 300}, 90000},
    {"min(NaN, 1)", {"min(x, y)"}, {nan, 1}, nan},
    {"min(1, NaN)", {"min(x, y)"}, {1, nan}, nan},
    {"max(NaN, 1)", {"max(x, y)"}, {nan, 1}, nan},
    {"max(1, NaN)", {"max(x, y)"}, {1, nan}, nan},
    {"clamp(NaN, 0, 1)", {"clamp(x, 0.0, y)"}, {nan, 1}, nan},
    {"x < 0 ? 0 : x for NaN", {"x < 0.0 ? 0.0 : x"}, {nan}, nan},
    {"a NaN test made of comparisons", {"x < 0.0 || x > 0.0 || x == 0.0 ? 0.0 : 1.0"}, {nan}, 1},
    {"isnan(NaN)", {"float(isnan(x))"}, {nan}, 1},
    {"isinf(Inf)", {"float(isinf(x))"}, {inf}, 1},
    {"x - x for Inf", {"x - x"}, {inf}, nan},
    {"Inf times a literal 0", {"x * 0.0"}, {inf}, nan},
    {"(1 + y) - y for 1e10", {"(x + y) - y"}, {1, 1e10}, 0},
    {"tanh(100)", {"tanh(x)"}, {100}, 1},
    {"tanh(NaN)", {"tanh(x)"}, {nan}, nan},
    {"pow(-2, 3)", {"round(pow(x, y))"}, {-2, 3}, -8},
    {"pow(0, 0)", {"pow(x, y)"}, {0, 0}, 1},
    {"log(0)", {"log(x)"}, {0}, -inf},
    {"log(-1)", {"log(x)"}, {-1}, nan},
    {"exp(NaN)", {"exp(x)"}, {nan}, nan},
    {"atan(NaN)", {"atan(x)"}, {nan}, nan},
    {"atan(0, 0)", {"atan(x, y)"}, {0, 0}, 0},
    {"mod(1e9, 7)", {"mod(x, y)"}, {1e9, 7}, 6},
    {"-7 % 3", {"float(i % j)"}, {-7, 3}, -1},
    {"7 % -3", {"float(i % j)"}, {7, -3}, 1},
    {"7 / 0 in ints", {"float(i / j)"}, {7, 0}, 0},
    {"INT_MIN / -1", {"float(i / j)"}, {-0x1p31, -1}, -0x1p31},
    {"a denormal product", {"x * y"}, {0x1p-70, 0x1p-70}, 0x1p-140F},
    {"1.0007 drawn to RGBA16F", {"x", true}, {1.0007F}, 1 + 0x1p-10},
    {"1e5 drawn to RGBA16F", {"x", true}, {1e5}, inf},
    {"Inf drawn to RGBA16F", {"x", true}, {inf}, inf},
    {"texelFetch out of range", {"texelFetch(operands, at - i, 0).x"}, {5}, 0},
    {"a fresh texture", {"float(texelFetch(fresh, at + ivec2(i, 0), 0).x != 0u)"}, {100}, 0, false},
});
// clang-format on

std::string text_of(float value) {
  if (std::isnan(value)) return "NaN";
  return value == std::trunc(value) ? fmt::format("{:.0f}", value + 0.0) : fmt::format("{}", value);
}

}  // namespace

std::vector<TrapResult> known_traps() {
  return collect<TrapResult>(traps, [](const Trap& trap) {
    return TrapResult{trap.name, "", text_of(trap.wanted), false, trap.repeatable};
  });
}

TrapResult try_trap(GlDevice& device, std::size_t index) {
  const Trap& trap = traps.at(index);
  const std::vector<float> got = trap.draw.run(device, {trap.operands});
  TrapResult result = known_traps()[index];
  result.got = got.empty() ? "no such target" : text_of(got[0]);
  result.present = result.got != result.wanted;
  return result;
}

}  // namespace lockstep::gl
