#pragma once

// Each family of kernels, and what one family uses of another.

#include "common/ops/fused.h"
#include "common/ops/matmul.h"
#include "engine_gl/launch.h"

namespace lockstep::gl {

void add_elementwise_kernels(Kernels& kernels);
void add_reduction_kernels(Kernels& kernels);
void add_normalisation_kernels(Kernels& kernels);
void add_matmul_kernels(Kernels& kernels);
void add_convolution_kernels(Kernels& kernels);
void add_pooling_kernels(Kernels& kernels);
void add_resize_kernels(Kernels& kernels);
void add_movement_kernels(Kernels& kernels);
void add_indexing_kernels(Kernels& kernels);
void add_attention_kernels(Kernels& kernels);
void add_quantised_kernels(Kernels& kernels);

/// Whether the op brings GLSL of its own.
bool is_custom(const Op& op);
Packed run_custom(Workspace& workspace, const Args& args);

/// A GLSL expression of x, y and z, which are the operands, broadcast against each other.
class Elementwise : public Launch {
 public:
  Elementwise(Workspace& workspace, std::string_view expression,
              const std::vector<Packed>& operands);

  /// Gives the expression u_first and u_second, in the dtype of x.
  Elementwise& with(double first, double second = 0);
  Packed map(DType dtype, Role role) { return run({shape_, dtype}, role); }

 private:
  Shape shape_;
  DType dtype_;
};

/// In terms of x, y and z, and of u_first and u_second for its parameters.
std::string expression_of(const Chain::Link& link);
/// Gives a launch the function `chain`, and its inputs. After a product, that is the first operand.
void bind_chain(Launch& launch, const Chain& chain, const std::vector<Packed>& operands,
                const Shape& result, bool follows_product);
Packed run_chain(Workspace& workspace, const Chain& chain, const std::vector<Packed>& operands,
                 const TensorSpec& result);
/// Into a new texture, of halves or not.
Packed copy(Workspace& workspace, const Packed& x, bool half);

/// A launch of a body that uses lib/axis.glsl.
inline Launch axis_launch(Workspace& workspace, std::string_view kernel, int axis, int rank) {
  std::array<std::int64_t, Shape::max_rank> chosen{};
  chosen.at(Shape::max_rank - rank + axis) = 1;
  Launch launch(workspace, kernel);
  launch.uniform4("u_outer_axis", chosen).uniform("u_inner_axis", chosen[4], chosen[5]);
  return launch;
}

/// The same values, held as a result is.
inline Packed as_result(Workspace& workspace, const Packed& x) {
  const bool as_is = !x.storage || is_half(x) == workspace.wants_half(x.dtype, Role::result);
  return as_is ? x : Elementwise(workspace, "x", {x}).map(x.dtype, Role::result);
}

Packed fill(Workspace& workspace, const TensorSpec& spec, double value, Role role);
Packed reshape(Workspace& workspace, const Packed& x, const Shape& shape);
Packed transpose(Workspace& workspace, const Packed& x, const Dims& permutation);
/// Of each matrix.
Packed rows_of(Workspace& workspace, const Packed& x, std::int64_t first, std::int64_t count);
/// The parts have elements, and are all held alike.
Packed join_parts(Workspace& workspace, std::span<const Packed> parts, int axis);
Packed softmax(Workspace& workspace, const Packed& x, AxisSet axis);

// Each of these leaves a 1 in the place of each axis.
Packed sum(Workspace& workspace, const Packed& x, AxisSet axes, Role role);
Packed max(Workspace& workspace, const Packed& x, AxisSet axes, Role role);
Packed mean(Workspace& workspace, const Packed& x, AxisSet axes, Role role);
Packed logsumexp(Workspace& workspace, const Packed& x, AxisSet axes, Role role);

/// The bias, the activation and the chain that follow a matmul or a convolution.
struct Epilogue {
  Epilogue() = default;
  Epilogue(const Args& args, const auto& options)
      : bias(args.optional(bias_operand)),
        activation(options.activation),
        alpha(fused_alpha(options)) {
    if (activation == Activation::prelu) slope = args[slope_operand];
    follow(args);
  }

  /// Takes the chain that compiling has fused, if there is one.
  void follow(const Args& args) {
    if (args.chain == nullptr || args.chain->empty()) return;
    chain = args.chain;
    chained = collect<Packed>(args.chained.subspan(1), Packed::of);
  }

  /// Replaces each operand that is there by `change` of it.
  void change_operands(auto change) {
    if (bias) bias = change(*bias);
    if (slope) slope = change(*slope);
    for (Packed& operand : chained) operand = change(operand);
  }
  bool has_operand_that(auto holds) const {
    return (bias && holds(*bias)) || (slope && holds(*slope)) ||
           std::ranges::any_of(chained, holds);
  }
  /// With a place for the product.
  std::vector<Packed> chain_operands(const Packed& product = {}) const;
  /// Gives lib/epilogue.glsl its inputs and uniforms.
  Launch& bind(Launch& launch, const Shape& product) const;
  /// Runs a body that uses lib/tile.glsl, and then all of this.
  Packed after_tiles(Workspace& workspace, Launch& launch, Tile tile, const Shape& product,
                     std::int64_t steps) const;
  bool does_nothing() const {
    return !bias && chain == nullptr && activation == Activation::linear;
  }

  std::optional<Packed> bias;
  std::optional<Packed> slope;
  Activation activation = Activation::linear;
  float alpha = 0;
  const Chain* chain = nullptr;
  std::vector<Packed> chained;
  /// Of the product.
  Role role = Role::result;
};

/// Tells lib/tile_product.glsl of its inner axis, and how many blocks of that a turn takes.
void bind_depth(Launch& launch, std::int64_t depth, int steps);

/// The result, of shape `matmul.product()`, by whichever path the planner picks.
Packed multiply(Workspace& workspace, const Packed& a, const Packed& b,
                const MatmulGeometry& matmul, const Epilogue& epilogue);

}  // namespace lockstep::gl
