#pragma once

// A typed function for each op. Each runs on its operands' engine, and throws OpError for a call
// that breaks a rule. Broadcasting and negative axes are NumPy's. docs/ops.md has the details.

#include <lockstep/options.h>
#include <lockstep/tensor.h>

namespace lockstep {

/// The optional operands of a matmul or a convolution. Both broadcast to the result.
struct Fused {
  /// Added before the activation.
  Tensor bias;
  /// For `Activation::prelu`.
  Tensor slope;
};

// Elementwise functions.
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor relu(const Tensor& x);

// Arithmetic.
Tensor add(const Tensor& a, const Tensor& b);
Tensor sub(const Tensor& a, const Tensor& b);
Tensor mul(const Tensor& a, const Tensor& b);
Tensor div(const Tensor& a, const Tensor& b);

// Reductions.
Tensor sum(const Tensor& x, const ReduceOptions& options = {});

/// NumPy's matmul, with batch broadcasting and rank-1 operands.
Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options = {},
              const Fused& fused = {});

/// `w` is [KH, KW, C / groups, O]. An image has rank 4, or rank 3 for a batch of one.
Tensor conv2d(const Tensor& x, const Tensor& w, const Conv2dOptions& options = {},
              const Fused& fused = {});

/// One size may be -1, for whatever is left.
Tensor reshape(const Tensor& x, const Dims& shape);
Tensor transpose(const Tensor& x, const TransposeOptions& options = {});

}  // namespace lockstep
