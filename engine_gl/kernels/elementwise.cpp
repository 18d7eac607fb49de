#include <algorithm>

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

}  // namespace

Elementwise::Elementwise(Workspace& workspace, std::string_view expression,
                         const std::vector<Packed>& operands)
    : Launch(workspace, "elementwise") {
  constexpr std::array names{"x", "y", "z"};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    input(names.at(i), operands[i]);
    shape_ = broadcast(operands[i].shape, shape_);
  }
  const bool aligned = std::ranges::all_of(operands, [&](const Packed& operand) {
    return operand.shape.elements() == shape_.elements();
  });
  workspace.paths().took(aligned ? Path::elementwise_aligned : Path::elementwise_broadcast);
  define("EXPRESSION", expression).uniform("u_aligned", aligned);
}

void add_elementwise_kernels(Kernels& kernels) {
  kernels["exp"] = expression("precise_exp(x)");
  kernels["log"] = expression("precise_log(x)");
  kernels["relu"] = expression("relu(x)");

  kernels["add"] = expression("x + y");
  kernels["sub"] = expression("x - y");
  kernels["mul"] = expression("x * y");
  kernels["div"] = expression("x / y");
}

}  // namespace lockstep::gl
