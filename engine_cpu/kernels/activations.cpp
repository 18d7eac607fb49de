#include <cfloat>
#include <cmath>

#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

BlockFunction unary(auto expression) { return lanes<float, float>(expression); }
BlockFunction binary(auto expression) { return lanes<float, float, float>(expression); }

BlockFunction leaky_relu(float alpha) {
  return unary([alpha](Floats x) { return (x < 0).select(x * alpha, x); });
}
BlockFunction elu(float alpha) {
  return unary([alpha](Floats x) {
    return x.unaryExpr([alpha](float v) { return v < 0 ? alpha * std::expm1(v) : v; });
  });
}
BlockFunction prelu() {
  return binary([](Floats x, Floats slope) { return (x < 0).select(x * slope, x); });
}
// Eigen's max and min return their first operand when it is NaN.
BlockFunction relu() {
  return unary([](Floats x) { return x.max(0.0F); });
}
BlockFunction relu6() {
  return unary([](Floats x) { return x.max(0.0F).min(6.0F); });
}
BlockFunction sigmoid() {
  return unary([](Floats x) -> FloatBlock {
    const FloatBlock small = precise_exp(-x.abs());
    return (x < 0).select(small, 1.0F) / (1 + small);
  });
}

/// A kernel with one function for `float32` operands, and another for the other dtypes.
auto kernel(const BlockFunction& on_floats, const BlockFunction& on_others = {}) {
  return [=](Workspace& workspace, const Args& args) {
    const bool floats = args.operands.back().dtype() == DType::float32;
    return map_blocks(workspace, args.all(), args.result.dtype, floats ? on_floats : on_others);
  };
}

auto arithmetic(auto expression) {
  return kernel(binary(expression), lanes<Wrapping, Wrapping, Wrapping>(expression));
}

}  // namespace

void Epilogue::apply(Workspace& workspace, const Array& values) const {
  const auto in_place = [&](const BlockFunction& function, const auto&... others) {
    for_each_block(workspace, std::array{values, others...}, values, function);
  };
  if (bias) in_place(binary([](Floats x, Floats b) { return x + b; }), *bias);
  switch (activation) {
    case Activation::linear: return;
    case Activation::relu: return in_place(relu());
    case Activation::relu6: return in_place(relu6());
    case Activation::elu: return in_place(elu(alpha));
    case Activation::leaky_relu: return in_place(leaky_relu(alpha));
    case Activation::prelu: return in_place(prelu(), *slope);
    case Activation::sigmoid: return in_place(sigmoid());
  }
}

void add_elementwise_kernels(Kernels& kernels) {
  kernels["exp"] = kernel(unary([](Floats x) { return precise_exp(x); }));
  kernels["log"] = kernel(unary([](Floats x) {
    return patched(x, x.log(), FLT_MIN, FLT_MAX, [](float v) { return std::log(v); });
  }));
  kernels["relu"] = kernel(relu());

  kernels["add"] = arithmetic([](auto a, auto b) { return a + b; });
  kernels["sub"] = arithmetic([](auto a, auto b) { return a - b; });
  kernels["mul"] = arithmetic([](auto a, auto b) { return a * b; });
  kernels["div"] = kernel(binary([](Floats a, Floats b) { return a / b; }));
}

}  // namespace lockstep::cpu
