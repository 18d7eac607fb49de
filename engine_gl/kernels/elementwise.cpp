#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

/// An op as GLSL. `on_others`, if given, serves dtypes other than `float32`.
struct Expression {
  std::string_view on_floats;
  std::string_view on_others;
};

const std::map<std::string_view, Expression>& expressions() {
  static const auto& all = *new std::map<std::string_view, Expression>{
      {"abs", {"abs(x)", "magnitude(x)"}},
      {"neg", {"-x"}},
      {"sign", {"signum(x)", "sign(x)"}},
      {"square", {"square(x)"}},
      {"ceil", {"WHOLE(ceil, x)"}},
      {"floor", {"WHOLE(floor, x)"}},
      {"round", {"WHOLE(roundEven, x)"}},
      {"reciprocal", {"divide(1.0, x)"}},
      {"sqrt", {"precise_sqrt(x)"}},
      {"rsqrt", {"precise_rsqrt(x)"}},
      {"exp", {"precise_exp(x)"}},
      {"log", {"precise_log(x)"}},
      {"sin", {"precise_sin(x)"}},
      {"cos", {"precise_cos(x)"}},
      {"tan", {"precise_tan(x)"}},
      {"asin", {"precise_asin(x)"}},
      {"acos", {"precise_acos(x)"}},
      {"atan", {"precise_atan2(x, 1.0)"}},
      {"sinh", {"precise_sinh(x)"}},
      {"cosh", {"precise_cosh(x)"}},
      {"tanh", {"precise_tanh(x)"}},
      {"asinh", {"precise_asinh(x)"}},
      {"acosh", {"precise_acosh(x)"}},
      {"atanh", {"precise_atanh(x)"}},
      {"expm1", {"expm1(x)"}},
      {"log1p", {"log1p(x)"}},
      {"erf", {"erf(x)"}},
      {"sigmoid", {"sigmoid(x)"}},
      {"softplus", {"softplus(x)"}},
      {"relu", {"relu(x)"}},
      {"relu6", {"relu6(x)"}},
      {"gelu", {"gelu(x)"}},
      {"hard_swish", {"hard_swish(x)"}},
      {"elu", {"elu(x, u_first)"}},
      {"leaky_relu", {"prelu(x, u_first)"}},
      {"prelu", {"prelu(x, y)"}},
      {"add", {"x + y"}},
      {"sub", {"x - y"}},
      {"mul", {"x * y"}},
      {"div", {"divide(x, y)"}},
      {"minimum", {"minimum(x, y)"}},
      {"maximum", {"maximum(x, y)"}},
      {"squared_difference", {"square(x - y)"}},
      {"floor_div", {"floored(x, y).x"}},
      {"mod", {"floored(x, y).y"}},
      {"pow", {"precise_pow(x, y)"}},
      {"atan2", {"precise_atan2(x, y)"}},
      {"is_nan", {"is_nan(x)"}},
      {"is_inf", {"is_inf(x)"}},
      {"is_finite", {"is_finite(x)"}},
      {"equal", {"is_equal(x, y)"}},
      {"not_equal", {"!is_equal(x, y)"}},
      {"less", {"is_less(x, y)"}},
      {"less_equal", {"is_less(x, y) || is_equal(x, y)"}},
      {"greater", {"is_less(y, x)"}},
      {"greater_equal", {"is_less(y, x) || is_equal(x, y)"}},
      {"logical_not", {"!x"}},
      {"logical_and", {"x && y"}},
      {"logical_or", {"x || y"}},
      {"logical_xor", {"x != y"}},
      {"where", {"x ? y : z"}},
      {"clip", {"minimum(maximum(x, u_first), u_second)"}}};
  return all;
}

std::string_view expression_for(std::string_view op, DType dtype) {
  const Expression& expression = expressions().at(op);
  return dtype == DType::float32 || expression.on_others.empty() ? expression.on_floats
                                                                 : expression.on_others;
}

/// The expressions that share a program with this one. A program takes a driver far longer to build
/// than light ops take to run, so those with the same operands and result share one.
std::vector<std::string_view> family_of(std::string_view expression, DType dtype) {
  using enum DType;
  using Family = std::vector<std::string_view>;
  static const auto& families = *new std::multimap<DType, Family>([] {
    const Family comparisons{"equal",      "not_equal", "less",
                             "less_equal", "greater",   "greater_equal"};
    std::multimap<DType, Family> all{
        {float32, {"abs", "neg", "sign", "square", "ceil", "floor", "round", "reciprocal"}},
        {float32, {"relu", "relu6", "leaky_relu", "hard_swish", "clip"}},
        {float32,
         {"add", "sub", "mul", "div", "minimum", "maximum", "squared_difference", "prelu"}},
        {float32, {"is_nan", "is_inf", "is_finite"}},
        {float32, comparisons},
        {int32, {"abs", "neg", "sign", "square", "clip"}},
        {int32, {"add", "sub", "mul", "minimum", "maximum", "squared_difference"}},
        {int32, comparisons},
        {boolean, {"equal", "not_equal", "logical_and", "logical_or", "logical_xor"}}};
    for (auto& [type, family] : all) {
      for (std::string_view& member : family) member = expression_for(member, type);
    }
    return all;
  }());
  for (auto [each, end] = families.equal_range(dtype); each != end; ++each) {
    if (std::ranges::count(each->second, expression) > 0) return each->second;
  }
  return {expression};
}

Packed elementwise(Workspace& workspace, const Args& args) {
  const std::vector<Packed> operands = args.all();
  if (args.op.name == "cast" && operands[0].dtype == args.result.dtype) return operands[0];
  const Chain::Link link{&args.op,
                         {Chain::Source::operand(0, operands.back().dtype)},
                         args.any_options,
                         args.result.dtype};
  const auto [first, second] = parameters_of(link);
  return Elementwise(workspace, expression_of(link), operands)
      .with(first, second)
      .map(args.result.dtype, Role::result);
}

}  // namespace

Elementwise::Elementwise(Workspace& workspace, std::string_view expression,
                         const std::vector<Packed>& operands)
    : Launch(workspace, "elementwise"), dtype_(operands.front().dtype) {
  constexpr std::array names{"x", "y", "z"};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    input(names.at(i), operands[i]);
    shape_ = broadcast(operands[i].shape, shape_);
  }
  const bool aligned = std::ranges::all_of(operands, [&](const Packed& operand) {
    return operand.shape.elements() == shape_.elements();
  });
  workspace.paths().took(aligned ? Path("elementwise.aligned") : Path("elementwise.broadcast"));
  choose("EXPRESSION", family_of(expression, dtype_), expression).uniform("u_aligned", aligned);
}

Elementwise& Elementwise::with(double first, double second) {
  uniform("u_first", lane_bits(first, dtype_, false));
  uniform("u_second", lane_bits(second, dtype_, false));
  return *this;
}

std::string expression_of(const Chain::Link& link) {
  const DType given = link.sources.back().dtype;
  if (link.op->name != "cast") return std::string(expression_for(link.op->name, given));
  const bool on_floats = given == DType::float32;
  if (link.dtype == DType::float32) return "float(x)";
  if (link.dtype == DType::int32) return on_floats ? "saturated_int(x)" : "int(x)";
  return on_floats ? "magnitude_bits(x) != 0u" : "bool(x)";
}

Packed copy(Workspace& workspace, const Packed& x, bool half) {
  Packed y = workspace.allocate(x.spec(), half);
  if (half == is_half(x)) {
    Launch(workspace, "copy").moved_input("x", x).write_bits(y);
  } else {
    Elementwise(workspace, "x", {x}).write(y);
  }
  return y;
}

void add_elementwise_kernels(Kernels& kernels) {
  for (const Op& op : builtin_ops().all()) {
    if (op.is_elementwise) kernels[op.name] = elementwise;
  }
}

}  // namespace lockstep::gl
