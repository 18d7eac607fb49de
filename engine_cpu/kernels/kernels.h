#pragma once

// Each family of kernels, and what one family uses of another. No Eigen header is behind this.

#include "common/ops/axes.h"
#include "common/ops/fused.h"
#include "engine_cpu/workspace.h"

namespace lockstep::cpu {

void add_function_kernels(Kernels& kernels);
void add_activation_kernels(Kernels& kernels);
void add_arithmetic_kernels(Kernels& kernels);
void add_logic_kernels(Kernels& kernels);
void add_reduction_kernels(Kernels& kernels);
void add_normalisation_kernels(Kernels& kernels);
void add_matmul_kernels(Kernels& kernels);
void add_convolution_kernels(Kernels& kernels);
void add_pooling_kernels(Kernels& kernels);
void add_resize_kernels(Kernels& kernels);
void add_movement_kernels(Kernels& kernels);

/// Eigen's version, and the vector instructions that it was built for.
const std::string& eigen_description();

/// A row-major matrix somewhere in an array.
struct MatrixRef {
  float* data;
  std::int64_t row_stride;
  bool transposed = false;
};

enum class Into : std::uint8_t { overwrite, add };

/// a[m, k] x b[k, n], into product[m, n].
void gemm(MatrixRef a, MatrixRef b, MatrixRef product, std::int64_t m, std::int64_t k,
          std::int64_t n, Into into = Into::overwrite);

/// The bias and activation that follow a matmul or a convolution.
struct Epilogue {
  Epilogue(const Args& args, const auto& options)
      : bias(args.optional(bias_operand)),
        slope(args.optional(slope_operand)),
        activation(options.activation),
        alpha(fused_alpha(options)) {}

  /// Overwrites `values`.
  void apply(Workspace& workspace, const Array& values) const;

  std::optional<Array> bias;
  std::optional<Array> slope;
  Activation activation;
  float alpha;
};

// Each of these leaves a 1 in the place of each axis.
Array sum(Workspace& workspace, const Array& x, AxisSet axes);
Array max(Workspace& workspace, const Array& x, AxisSet axes);
Array mean(Workspace& workspace, const Array& x, AxisSet axes);
Array logsumexp(Workspace& workspace, const Array& x, AxisSet axes);

Array transpose(Workspace& workspace, const Array& x, const Dims& permutation);

}  // namespace lockstep::cpu
