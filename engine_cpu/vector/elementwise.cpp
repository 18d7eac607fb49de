#include "engine_cpu/vector/functions.h"
// After Eigen's core.
#include <unsupported/Eigen/SpecialFunctions>

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {
namespace {

namespace eigen = Eigen::internal;
using Int = std::int32_t;
/// `int32` arithmetic is done on this type, since it must wrap.
using Wrapping = std::uint32_t;
using Row = ElementwiseRoutine;

template <Packet (*Function)(Packet)>
constexpr BlockFunction from = unary([](Packet x) { return Function(x); });

constexpr Row arithmetic(const char* name, auto function) {
  return {name, {binary(function), each<Wrapping, Wrapping, Wrapping>(function)}};
}

constexpr Row comparison(const char* name, auto compare) {
  return {name,
          {each<bool, float, float>(compare), each<bool, Int, Int>(compare),
           each<bool, bool, bool>(compare)}};
}

constexpr Row connective(const char* name, auto combine) {
  return {name, {nullptr, nullptr, each<bool, bool, bool>(combine)}};
}

template <class To>
constexpr Row cast_to(const char* name, auto from_float) {
  constexpr auto plainly = [](auto x) { return static_cast<To>(x); };
  return {name, {each<To, float>(from_float), each<To, Int>(plainly), each<To, bool>(plainly)}};
}

Int saturated(float x) {
  const bool fits = __builtin_fabsf(x) < 0x1p31F;
  const Int beyond = x > 0 ? INT32_MAX : x < 0 ? INT32_MIN : 0;
  return static_cast<Int>(fits ? x : 0) | (fits ? 0 : beyond);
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
  const double remainder = fmodf(a, b);
  if (b == 0) return {a / b, remainder};
  return from_truncated<double>(round((a - remainder) / b), remainder, b);
}

Floored<Index> floored(Int a, Int b) {
  if (b == 0) return {0, 0};
  return from_truncated<Index>(Index{a} / b, Index{a} % b, b);
}

float narrowed(double x) {
  return fabs(x) >= 0x1.ffffffp127 ? (x > 0 ? infinity : -infinity) : static_cast<float>(x);
}
Int narrowed(Index x) { return static_cast<Int>(x); }

constexpr Row on_numbers(const char* name, auto function) {
  return {name, {each<float, float, float>(function), each<Int, Int, Int>(function)}};
}

/// For a function that ends at -1 and 1, which Eigen's fractions only come near.
LOCKSTEP_INLINE Packet saturated(Packet x, Packet fraction, float end) {
  return clamped(pabs(x) >= end ? x : fraction, all(-1), all(1));
}

/// Further out, Eigen's range reduction loses the relative accuracy of results near zero.
LOCKSTEP_INLINE Packet wave(Packet x, Packet near_zero, float (*exact)(float)) {
  return patched(x, near_zero, -16, 16, exact);
}

constexpr auto sign = []<class T>(T x) { return x > 0 ? T{1} : x < 0 ? T{-1} : x; };
constexpr auto negated = [](auto x) { return -x; };
constexpr auto squared = [](auto x) { return x * x; };
constexpr auto choice = [](bool condition, auto a, auto b) { return condition ? a : b; };

constexpr Row rows[] = {
    {"abs", {unary([](Packet x) { return pabs(x); }), each<Wrapping, Wrapping>([](Wrapping x) {
               return x > INT32_MAX ? -x : x;
             })}},
    {"neg", {unary(negated), each<Wrapping, Wrapping>(negated)}},
    {"sign", {each<float, float>(sign), each<Int, Int>(sign)}},
    {"square", {unary(squared), each<Wrapping, Wrapping>(squared)}},
    {"ceil", {unary([](Packet x) { return eigen::pceil(x); })}},
    {"floor", {unary([](Packet x) { return eigen::pfloor(x); })}},
    {"round", {unary([](Packet x) { return eigen::print(x); })}},
    {"reciprocal", {unary([](Packet x) { return 1 / x; })}},
    {"sqrt", {from<square_root>}},
    {"rsqrt", {unary([](Packet x) { return 1 / square_root(x); })}},
    {"exp", {from<exponential>}},
    {"log", {from<logarithm>}},
    {"sin", {unary([](Packet x) { return wave(x, eigen::psin(x), sinf); })}},
    {"cos", {unary([](Packet x) { return wave(x, eigen::pcos(x), cosf); })}},
    {"tan", {unary([](Packet x) { return wave(x, eigen::psin(x) / eigen::pcos(x), tanf); })}},
    {"tanh", {unary([](Packet x) { return saturated(x, eigen::ptanh(x), 9); })}},
    // Eigen's numerator underflows before the result does.
    {"erf", {unary([](Packet x) {
       const Packet ratio = saturated(x, eigen::generic_fast_erf_float(x), 4);
       return pabs(x) < 0x1p-20F ? x * 1.12837917F : ratio;
     })}},
    {"expm1", {from<exponential_less_one>}},
    {"log1p", {from<logarithm_of_one_plus>}},
    {"asin", {unary([](Packet x) { return angle_of(x, other_side(x)); })}},
    {"acos", {unary([](Packet x) { return angle_of(other_side(x), x); })}},
    {"atan", {unary([](Packet x) { return angle_of(x, all(1)); })}},
    {"sinh", {from<hyperbolic_sine>}},
    {"cosh", {from<hyperbolic_cosine>}},
    {"asinh", {from<area_sine>}},
    {"acosh", {from<area_cosine>}},
    {"atanh", {from<area_tangent>}},

    {"sigmoid", {from<sigmoid>}},
    {"softplus", {from<softplus>}},
    {"relu", {unary([](Packet x) { return pmax(x, all(0)); })}},
    {"relu6", {unary([](Packet x) { return clamped(x, all(0), all(6)); })}},
    {"gelu", {from<gelu>}},
    {"hard_swish", {unary([](Packet x) {
       return x <= -3 ? all(0) : x >= 3 ? x : x * (x + 3) / 6;
     })}},
    {"elu", {unary([](Packet x, const Block& block) {
       return x < 0 ? static_cast<float>(block.first) * exponential_less_one(x) : x;
     })}},
    {"leaky_relu", {unary([](Packet x, const Block& block) {
       return x < 0 ? x * static_cast<float>(block.first) : x;
     })}},
    {"prelu", {binary([](Packet x, Packet slope) { return x < 0 ? x * slope : x; })}},
    {"clip",
     {unary([](Packet x, const Block& block) {
        return smaller(larger(x, all(static_cast<float>(block.first))),
                       all(static_cast<float>(block.second)));
      }),
      each<Int, Int>([](Int x, const Block& block) {
        const Int raised = x < static_cast<Int>(block.first) ? static_cast<Int>(block.first) : x;
        return raised > static_cast<Int>(block.second) ? static_cast<Int>(block.second) : raised;
      })}},

    arithmetic("add", [](auto a, auto b) { return a + b; }),
    arithmetic("sub", [](auto a, auto b) { return a - b; }),
    arithmetic("mul", [](auto a, auto b) { return a * b; }),
    arithmetic("squared_difference", [](auto a, auto b) { return squared(a - b); }),
    {"div", {binary([](Packet a, Packet b) { return a / b; })}},
    {"minimum",
     {binary([](Packet a, Packet b) { return smaller(a, b); }),
      each<Int, Int, Int>([](Int a, Int b) { return a < b ? a : b; })}},
    {"maximum",
     {binary([](Packet a, Packet b) { return larger(a, b); }),
      each<Int, Int, Int>([](Int a, Int b) { return a > b ? a : b; })}},
    on_numbers("floor_div", [](auto a, auto b) { return narrowed(floored(a, b).quotient); }),
    on_numbers("mod", [](auto a, auto b) { return narrowed(floored(a, b).remainder); }),
    {"pow", {binary([](Packet a, Packet b) { return power(a, b); })}},
    {"atan2", {binary([](Packet a, Packet b) { return angle_of(a, b); })}},

    {"is_nan", {each<bool, float>([](float x) { return !(fabsf(x) <= infinity); })}},
    {"is_inf", {each<bool, float>([](float x) { return fabsf(x) == infinity; })}},
    {"is_finite", {each<bool, float>([](float x) { return fabsf(x) < infinity; })}},
    comparison("equal", [](auto a, auto b) { return a == b; }),
    comparison("not_equal", [](auto a, auto b) { return a != b; }),
    comparison("less", [](auto a, auto b) { return a < b; }),
    comparison("less_equal", [](auto a, auto b) { return a <= b; }),
    comparison("greater", [](auto a, auto b) { return a > b; }),
    comparison("greater_equal", [](auto a, auto b) { return a >= b; }),
    {"logical_not", {nullptr, nullptr, each<bool, bool>([](bool x) { return !x; })}},
    connective("logical_and", [](bool a, bool b) { return a && b; }),
    connective("logical_or", [](bool a, bool b) { return a || b; }),
    connective("logical_xor", [](bool a, bool b) { return a != b; }),
    {"where",
     {each<float, bool, float, float>(choice), each<Int, bool, Int, Int>(choice),
      each<bool, bool, bool, bool>(choice)}},
    cast_to<float>("float32", [](float x) { return x; }),
    cast_to<Int>("int32", [](float x) { return saturated(x); }),
    cast_to<bool>("bool", [](float x) { return x != 0; }),
    {}};

}  // namespace

void add_elementwise(Routines& routines) { routines.elementwise = rows; }

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
