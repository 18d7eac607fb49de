#include <numbers>

#include "common/ops/elementwise.h"
#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

BlockFunction leaky_relu(float alpha) {
  return unary([alpha](Floats x) { return (x < 0).select(x * alpha, x); });
}
BlockFunction elu(float alpha) {
  return each<float, float>([alpha](float x) { return x < 0 ? alpha * std::expm1(x) : x; });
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

/// Nothing for `linear`, or for `prelu`, which has a second operand.
BlockFunction function_of(Activation activation, float alpha) {
  switch (activation) {
    case Activation::relu: return relu();
    case Activation::relu6: return relu6();
    case Activation::elu: return elu(alpha);
    case Activation::leaky_relu: return leaky_relu(alpha);
    case Activation::sigmoid: return sigmoid();
    default: return {};
  }
}

float softplus(float x) { return larger(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); }

// In doubles, since erfc would magnify the rounding of its argument.
float gelu(float x) {
  return x < -20 ? 0 : static_cast<float>(x * std::erfc(-x / std::numbers::sqrt2) / 2);
}

float hard_swish(float x) { return x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) / 6; }

template <class Options>
auto with_alpha(BlockFunction (*function)(float)) {
  return [=](Workspace& workspace, const Args& args) {
    return elementwise(function(to_float(args.options<Options>().alpha)))(workspace, args);
  };
}

template <class T>
BlockFunction clamped(T low, T high) {
  return each<T, T>([=](T x) { return smaller(larger(x, low), high); });
}

Array clip(Workspace& workspace, const Args& args) {
  const auto [low, high] = clip_bounds(args.options<ClipOptions>(), args.result.dtype);
  return map_blocks(workspace, args.all(), args.result.dtype,
                    args.result.dtype == DType::float32 ? clamped<float>(low, high)
                                                        : clamped<std::int32_t>(low, high));
}

}  // namespace

void Epilogue::apply(Workspace& workspace, const Array& values) const {
  const auto in_place = [&](const BlockFunction& function, const auto&... others) {
    for_each_block(workspace, std::array{values, others...}, values, function);
  };
  if (bias) in_place(binary([](Floats x, Floats b) { return x + b; }), *bias);
  if (activation == Activation::prelu) in_place(prelu(), *slope);
  if (const BlockFunction function = function_of(activation, alpha)) in_place(function);
}

Array Epilogue::finish(Workspace& workspace, std::int64_t columns,
                       const std::function<Array(const OnRows&)>& product) const {
  const bool bias_is_a_row =
      !bias || bias->shape.padded_to(Shape::max_rank) == Shape{columns}.padded_to(Shape::max_rank);
  if (!bias_is_a_row || activation == Activation::prelu) {
    Array values = product([](float*, std::int64_t) {});
    apply(workspace, values);
    return values;
  }
  const BlockFunction function = function_of(activation, alpha);
  if (bias || function) workspace.paths.took("epilogue.rows");
  return product([&](float* rows, std::int64_t count) {
    for (std::int64_t row = 0; bias && row < count; ++row) {
      Vector<float>(rows + row * columns, columns) +=
          ConstVector<float>(data<float>(*bias), columns);
    }
    for (std::int64_t first = 0; function && first < count * columns; first += block_length) {
      function(std::array<const void*, 1>{rows + first}, rows + first,
               std::min(block_length, count * columns - first));
    }
  });
}

void add_activation_kernels(Kernels& kernels) {
  kernels["sigmoid"] = elementwise(sigmoid());
  kernels["softplus"] = elementwise(each<float, float>(softplus));
  kernels["relu"] = elementwise(relu());
  kernels["relu6"] = elementwise(relu6());
  kernels["gelu"] = elementwise(each<float, float>(gelu));
  kernels["hard_swish"] = elementwise(each<float, float>([](float x) { return hard_swish(x); }));
  kernels["elu"] = with_alpha<EluOptions>(elu);
  kernels["leaky_relu"] = with_alpha<LeakyReluOptions>(leaky_relu);
  kernels["prelu"] = elementwise(prelu());
  kernels["clip"] = clip;
}

}  // namespace lockstep::cpu
