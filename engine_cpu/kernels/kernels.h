#pragma once

// Each family of kernels, and what one family uses of another. No Eigen header is behind this.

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
void add_indexing_kernels(Kernels& kernels);

/// Eigen's version, and the vector instructions that it was built for.
std::string eigen_description();

/// A row-major matrix somewhere in an array.
struct MatrixRef {
  float* data;
  std::int64_t row_stride;
  bool transposed = false;

  MatrixRef from(std::int64_t row, std::int64_t column) const {
    return {data + (transposed ? column * row_stride + row : row * row_stride + column), row_stride,
            transposed};
  }
};

enum class Into : std::uint8_t { overwrite, add };

/// a[m, k] x b[k, n], into product[m, n].
void gemm(MatrixRef a, MatrixRef b, MatrixRef product, std::int64_t m, std::int64_t k,
          std::int64_t n, Into into = Into::overwrite);

/// A multiply-add in a GEMM costs about this share of reading an element.
constexpr std::int64_t terms_per_read = 16;

/// The bias and activation that follow a matmul or a convolution.
struct Epilogue {
  Epilogue(const Args& args, const auto& options)
      : bias(args.optional(bias_operand)),
        slope(args.optional(slope_operand)),
        activation(options.activation),
        alpha(fused_alpha(options)) {}

  /// Gets `count` whole rows of a product, and finishes them while they are in the cache.
  using OnRows = std::function<void(float* rows, std::int64_t count)>;

  /// `product(on_rows)` computes the result, and passes each of its rows of `columns` to `on_rows`
  /// once. Operands that vary from row to row are applied afterwards.
  Array finish(Workspace& workspace, std::int64_t columns,
               const std::function<Array(const OnRows&)>& product) const;
  /// Overwrites `values`.
  void apply(Workspace& workspace, const Array& values) const;

  std::optional<Array> bias;
  std::optional<Array> slope;
  Activation activation;
  float alpha;
};

/// `batch` products [m, k] x [k, n] into dense rows, shared out among the threads.
void multiply(Workspace& workspace,
              const std::function<std::array<MatrixRef, 2>(std::int64_t)>& operands_of,
              float* product, std::int64_t batch, std::int64_t m, std::int64_t k, std::int64_t n,
              const Epilogue::OnRows& on_rows);

// Each of these leaves a 1 in the place of each axis.
Array sum(Workspace& workspace, const Array& x, AxisSet axes);
Array max(Workspace& workspace, const Array& x, AxisSet axes);
Array mean(Workspace& workspace, const Array& x, AxisSet axes);
Array logsumexp(Workspace& workspace, const Array& x, AxisSet axes);

Array transpose(Workspace& workspace, const Array& x, const Dims& permutation);

}  // namespace lockstep::cpu
