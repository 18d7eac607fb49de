#include <cfloat>

#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

auto vectorised(auto expression) { return elementwise(unary(expression)); }
auto from_libm(float (*function)(float)) { return elementwise(each<float, float>(function)); }

/// An Eigen expression between `low` and `high`, and the C library beyond.
auto in_range(auto expression, float low, float high, float (*exact)(float)) {
  return vectorised([=](Floats x) { return patched(x, expression(x), low, high, exact); });
}

auto also_on_integers(auto expression) {
  return elementwise(unary(expression), lanes<Wrapping, Wrapping>(expression));
}

constexpr auto sign = []<class T>(T x) { return x > 0 ? T{1} : x < 0 ? T{-1} : x; };

}  // namespace

void add_function_kernels(Kernels& kernels) {
  kernels["abs"] =
      elementwise(unary([](Floats x) { return x.abs(); }),
                  each<Wrapping, Wrapping>([](Wrapping x) { return x > INT32_MAX ? -x : x; }));
  kernels["neg"] = also_on_integers([](auto x) { return -x; });
  kernels["sign"] = elementwise(each<float, float>(sign), each<std::int32_t, std::int32_t>(sign));
  kernels["square"] = also_on_integers([](auto x) { return x.square(); });
  kernels["ceil"] = vectorised([](Floats x) { return x.ceil(); });
  kernels["floor"] = vectorised([](Floats x) { return x.floor(); });
  kernels["round"] = vectorised([](Floats x) { return x.rint(); });
  kernels["reciprocal"] = vectorised([](Floats x) { return x.inverse(); });
  kernels["sqrt"] = in_range([](Floats x) { return x.sqrt(); }, FLT_MIN, 1e37F, std::sqrt);
  kernels["rsqrt"] = in_range([](Floats x) { return x.sqrt().inverse(); }, FLT_MIN, 1e37F,
                              [](float x) { return 1 / std::sqrt(x); });
  kernels["exp"] = vectorised([](Floats x) { return precise_exp(x); });
  kernels["log"] = in_range([](Floats x) { return x.log(); }, FLT_MIN, FLT_MAX, std::log);
  // Further out, Eigen's range reduction loses the relative accuracy of results near zero.
  kernels["sin"] = in_range([](Floats x) { return x.sin(); }, -16, 16, std::sin);
  kernels["cos"] = in_range([](Floats x) { return x.cos(); }, -16, 16, std::cos);
  kernels["expm1"] = from_libm(std::expm1);
  kernels["log1p"] = from_libm(std::log1p);
  kernels["tan"] = from_libm(std::tan);
  kernels["asin"] = from_libm(std::asin);
  kernels["acos"] = from_libm(std::acos);
  kernels["atan"] = from_libm(std::atan);
  kernels["sinh"] = from_libm(std::sinh);
  kernels["cosh"] = from_libm(std::cosh);
  kernels["tanh"] = from_libm(std::tanh);
  kernels["asinh"] = from_libm(std::asinh);
  kernels["acosh"] = from_libm(std::acosh);
  kernels["atanh"] = from_libm(std::atanh);
  kernels["erf"] = from_libm(std::erf);
}

}  // namespace lockstep::cpu
