#include "common/import/wide.h"

#include "common/base/text.h"

namespace lockstep::lowering {
namespace {

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Wide value_count(ElementType type) { return std::ldexp(Wide{1}, bits_in(type)); }

}  // namespace

bool moves(std::string_view op, std::size_t position) {
  if (op == "where") return position > 0;
  if (op.starts_with("gather")) return position == 0;
  return is_among(op,
                  {"reshape", "concat", "slice", "transpose", "broadcast_to", "tile", "reverse"});
}

bool passes_stand_in(std::string_view op, std::size_t position) {
  return moves(op, position) || op == "minimum" || op == "maximum";
}

bool never_rounds(std::string_view op) {
  return passes_stand_in(op, 0) ||
         is_among(op, {"where", "pad", "abs", "neg", "sign", "ceil", "floor", "round", "relu",
                       "clip", "min", "max", "max_pool"});
}

bool may_grow(std::string_view op) {
  return is_among(op, {"add", "sub", "mul", "square", "neg", "abs", "sum", "prod", "cumsum"});
}

const WideOp* wide_op(std::string_view op) {
  static const std::map<std::string_view, WideOp> ops{
      {"abs", []<class T>(T x, T) { return std::abs(x); }},
      {"neg", []<class T>(T x, T) { return -x; }},
      {"square", []<class T>(T x, T) { return x * x; }},
      {"ceil", []<class T>(T x, T) { return std::ceil(x); }},
      {"floor", []<class T>(T x, T) { return std::floor(x); }},
      {"round", []<class T>(T x, T) { return std::nearbyint(x); }},
      {"sqrt", []<class T>(T x, T) { return std::sqrt(x); }},
      {"reciprocal", []<class T>(T x, T) { return 1 / x; }},
      {"exp", []<class T>(T x, T) { return std::exp(x); }},
      {"log", []<class T>(T x, T) { return std::log(x); }},
      {"sin", []<class T>(T x, T) { return std::sin(x); }},
      {"cos", []<class T>(T x, T) { return std::cos(x); }},
      {"tan", []<class T>(T x, T) { return std::tan(x); }},
      {"asin", []<class T>(T x, T) { return std::asin(x); }},
      {"acos", []<class T>(T x, T) { return std::acos(x); }},
      {"atan", []<class T>(T x, T) { return std::atan(x); }},
      {"sinh", []<class T>(T x, T) { return std::sinh(x); }},
      {"cosh", []<class T>(T x, T) { return std::cosh(x); }},
      {"tanh", []<class T>(T x, T) { return std::tanh(x); }},
      {"asinh", []<class T>(T x, T) { return std::asinh(x); }},
      {"acosh", []<class T>(T x, T) { return std::acosh(x); }},
      {"atanh", []<class T>(T x, T) { return std::atanh(x); }},
      {"erf", []<class T>(T x, T) { return std::erf(x); }},
      {"expm1", []<class T>(T x, T) { return std::expm1(x); }},
      {"log1p", []<class T>(T x, T) { return std::log1p(x); }},
      {"rsqrt", []<class T>(T x, T) { return 1 / std::sqrt(x); }},
      {"sigmoid", []<class T>(T x, T) { return 1 / (1 + std::exp(-x)); }},
      {"relu", []<class T>(T x, T) -> T { return x < 0 ? 0 : x; }},
      {"sign", []<class T>(T x, T) -> T { return x > 0   ? 1
                                                 : x < 0 ? -1
                                                         : x; }},
      {"add", []<class T>(T a, T b) { return a + b; }},
      {"sub", []<class T>(T a, T b) { return a - b; }},
      {"mul", []<class T>(T a, T b) { return a * b; }},
      {"div", []<class T>(T a, T b) { return a / b; }},
      {"pow", []<class T>(T a, T b) { return std::pow(a, b); }},
      {"mod", []<class T>(T a, T b) { return floored_remainder(a, b); }},
      {"floor_div", []<class T>(T a, T b) { return (a - floored_remainder(a, b)) / b; }},
      {"minimum", []<class T>(T a, T b) { return a < b || std::isnan(a) ? a : b; }},
      {"maximum", []<class T>(T a, T b) { return a > b || std::isnan(a) ? a : b; }},
      {"equal", []<class T>(T a, T b) -> T { return a == b; }},
      {"not_equal", []<class T>(T a, T b) -> T { return a != b; }},
      {"less", []<class T>(T a, T b) -> T { return a < b; }},
      {"less_equal", []<class T>(T a, T b) -> T { return a <= b; }},
      {"greater", []<class T>(T a, T b) -> T { return a > b; }},
      {"greater_equal", []<class T>(T a, T b) -> T { return a >= b; }}};
  const auto found = ops.find(op);
  return found == ops.end() ? nullptr : &found->second;
}

bool holds(ElementType type, Wide value) {
  const Wide least = range_of(type)[0];
  return value >= least && value < least + value_count(type);
}

Wide cast_of(Wide value, ElementType from, ElementType to) {
  if (to == ElementType::boolean) return value != 0 ? 1 : 0;
  if (dtype_for(to) == DType::float32) return value;
  if (dtype_for(from) == DType::float32) {
    require(holds(to, std::trunc(value)), "it casts {} to {}, which cannot hold that",
            static_cast<double>(value), name_of(to));
    return std::trunc(value);
  }
  const Wide bits = floored_remainder(value, value_count(to));
  return holds(to, bits) ? bits : bits - value_count(to);
}

}  // namespace lockstep::lowering
