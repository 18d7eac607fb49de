#include "common/ops/elementwise.h"
#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

/// An op that is one expression. `on_others`, if given, serves dtypes other than `float32`.
auto expression(std::string_view on_floats, std::string_view on_others = {}) {
  return [=](Workspace& workspace, const Args& args) {
    const bool floats = args.operands.back().dtype() == DType::float32;
    return Elementwise(workspace, floats || on_others.empty() ? on_floats : on_others, args.all())
        .map(args.result.dtype, Role::result);
  };
}

template <class Options>
auto with_alpha(std::string_view text) {
  return [=](Workspace& workspace, const Args& args) {
    return Elementwise(workspace, text, args.all())
        .with(args.options<Options>().alpha)
        .map(DType::float32, Role::result);
  };
}

Packed clip(Workspace& workspace, const Args& args) {
  const auto [low, high] = clip_bounds(args.options<ClipOptions>(), args.result.dtype);
  return Elementwise(workspace, "minimum(maximum(x, u_first), u_second)", args.all())
      .with(low, high)
      .map(args.result.dtype, Role::result);
}

Packed cast(Workspace& workspace, const Args& args) {
  const DType to = args.result.dtype;
  if (args[0].dtype == to) return args[0];
  const char* from_float = to == DType::int32 ? "saturated_int(x)" : "magnitude_bits(x) != 0u";
  return expression(from_float, "out_scalar(x)")(workspace, args);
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
  define("EXPRESSION", expression).uniform("u_aligned", aligned);
}

Elementwise& Elementwise::with(double first, double second) {
  uniform("u_first", lane_bits(first, dtype_, false));
  uniform("u_second", lane_bits(second, dtype_, false));
  return *this;
}

void add_elementwise_kernels(Kernels& kernels) {
  kernels["abs"] = expression("abs(x)");
  kernels["neg"] = expression("-x");
  kernels["sign"] = expression("signum(x)", "sign(x)");
  kernels["square"] = expression("square(x)");
  kernels["ceil"] = expression("WHOLE(ceil, x)");
  kernels["floor"] = expression("WHOLE(floor, x)");
  kernels["round"] = expression("WHOLE(roundEven, x)");
  kernels["reciprocal"] = expression("divide(1.0, x)");
  kernels["sqrt"] = expression("precise_sqrt(x)");
  kernels["rsqrt"] = expression("precise_rsqrt(x)");
  kernels["exp"] = expression("precise_exp(x)");
  kernels["log"] = expression("precise_log(x)");
  kernels["sin"] = expression("precise_sin(x)");
  kernels["cos"] = expression("precise_cos(x)");
  kernels["tan"] = expression("precise_tan(x)");
  kernels["asin"] = expression("precise_asin(x)");
  kernels["acos"] = expression("precise_acos(x)");
  kernels["atan"] = expression("precise_atan2(x, 1.0)");
  kernels["sinh"] = expression("precise_sinh(x)");
  kernels["cosh"] = expression("precise_cosh(x)");
  kernels["tanh"] = expression("precise_tanh(x)");
  kernels["asinh"] = expression("precise_asinh(x)");
  kernels["acosh"] = expression("precise_acosh(x)");
  kernels["atanh"] = expression("precise_atanh(x)");
  kernels["expm1"] = expression("expm1(x)");
  kernels["log1p"] = expression("log1p(x)");
  kernels["erf"] = expression("erf(x)");

  kernels["sigmoid"] = expression("sigmoid(x)");
  kernels["softplus"] = expression("softplus(x)");
  kernels["relu"] = expression("relu(x)");
  kernels["relu6"] = expression("relu6(x)");
  kernels["gelu"] = expression("gelu(x)");
  kernels["hard_swish"] = expression("hard_swish(x)");
  kernels["elu"] = with_alpha<EluOptions>("elu(x, u_first)");
  kernels["leaky_relu"] = with_alpha<LeakyReluOptions>("prelu(x, u_first)");
  kernels["prelu"] = expression("prelu(x, y)");
  kernels["clip"] = clip;

  kernels["add"] = expression("x + y");
  kernels["sub"] = expression("x - y");
  kernels["mul"] = expression("x * y");
  kernels["div"] = expression("divide(x, y)");
  kernels["minimum"] = expression("minimum(x, y)");
  kernels["maximum"] = expression("maximum(x, y)");
  kernels["squared_difference"] = expression("square(x - y)");
  kernels["floor_div"] = expression("floored(x, y).x");
  kernels["mod"] = expression("floored(x, y).y");
  kernels["pow"] = expression("precise_pow(x, y)");
  kernels["atan2"] = expression("precise_atan2(x, y)");

  kernels["is_nan"] = expression("is_nan(x)");
  kernels["is_inf"] = expression("is_inf(x)");
  kernels["is_finite"] = expression("is_finite(x)");
  kernels["equal"] = expression("is_equal(x, y)");
  kernels["not_equal"] = expression("!is_equal(x, y)");
  kernels["less"] = expression("is_less(x, y)");
  kernels["less_equal"] = expression("is_less(x, y) || is_equal(x, y)");
  kernels["greater"] = expression("is_less(y, x)");
  kernels["greater_equal"] = expression("is_less(y, x) || is_equal(x, y)");
  kernels["logical_not"] = expression("!x");
  kernels["logical_and"] = expression("x && y");
  kernels["logical_or"] = expression("x || y");
  kernels["logical_xor"] = expression("x != y");
  kernels["where"] = expression("x ? y : z");
  kernels["cast"] = cast;
}

}  // namespace lockstep::gl
