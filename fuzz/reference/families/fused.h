#pragma once

// The bias, slope and activation that matmul and the convolutions share.

#include "fuzz/reference/families/glsl.h"

namespace lockstep::fuzz {

constexpr const char* fused_bound = "a sum, then the activation's";

/// Adds the product of the elements at two row-major positions.
inline void add_product(Sum& total, const Operand& a, std::int64_t i, const Operand& b,
                        std::int64_t j) {
  if (a.ranges.empty() && b.ranges.empty()) return total.add(a.values.at(i) * b.values.at(j));
  total.add(mapped(a[i], b[j], times));
}

/// One element's products, and the channel that a bias or slope of rank 1 is read at.
struct Products {
  Sum total;
  std::optional<std::int64_t> channel;
};

/// Adds the bias, which is one more term of the sum, and applies the activation.
Expected fused(const Index& sizes, const Operands& in, const auto& options,
               const std::function<Products(const Index&)>& products_at) {
  const double alpha = options.alpha.value_or(options.activation == Activation::elu ? 1.0 : 0.2);
  const auto with_sum_off_by = [=, &in, activation = options.activation](const Index& at,
                                                                         double error) {
    Products products = products_at(at);
    const auto element = [&](const Operand& operand) {
      return operand(products.channel && operand.rank() == 1 ? Index{*products.channel} : at);
    };
    if (const Operand* bias = in.optional(2)) products.total.add(element(*bias));
    const Allowed sum = products.total.total(in.summing);
    return activated(error > 0 ? sum.widened(0, error) : sum, activation,
                     activation == Activation::prelu ? element(in[3]) : as_float32(alpha));
  };
  return {sizes, DType::float32, [=](const Index& at) { return with_sum_off_by(at, 0); },
          with_sum_off_by, [=](const Index& at) { return products_at(at).total.total().value; }};
}

template <class Options>
GlslBound glsl_fused(const Operands& /*in*/, const Options& options) {
  return options.activation == Activation::elu ? glsl_elu(options.alpha.value_or(1)) : GlslBound();
}

/// Adds the bias and the slope to `operands`, and the activation to `options`.
void draw_fused(ShapeRng& draw, OperandSpecs& operands, auto& options, const Shape& result,
                Layout layout = Layout::nhwc) {
  const auto operand = [&]() -> TensorSpec {
    const bool channels_first = layout == Layout::nchw;
    Shape shape = draw.within(result);
    if (result.rank() > 0 && (draw.chance(0.4) || (channels_first && shape.rank() == 1))) {
      shape = {draw.chance(0.1) ? 1 : result[channels_first ? -3 : -1]};
    }
    return {shape};
  };
  if (draw.chance(0.45)) options.activation = static_cast<Activation>(draw.between(1, 6));
  const bool takes_alpha =
      options.activation == Activation::elu || options.activation == Activation::leaky_relu;
  if (takes_alpha && draw.coin()) options.alpha = draw.pick({0.0, 0.1, -1.5, 3.0});
  if (draw.chance(0.6)) operands.emplace_back(operand());
  if (options.activation == Activation::prelu) {
    operands.resize(3);
    operands.emplace_back(operand());
  }
}

}  // namespace lockstep::fuzz
