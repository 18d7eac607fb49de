#pragma once

#include <lockstep/options.h>

namespace lockstep {

/// A matmul as [batch..., m, k] x [batch..., k, n]. A rank-1 operand is a matrix of one row,
/// so as the second operand it counts as transposed.
struct MatmulGeometry {
  /// Throws InvalidArgument with the rule that is broken.
  MatmulGeometry(const Shape& a, const Shape& b, const MatmulOptions& options = {});

  /// [batch..., m, n]
  Shape product() const;
  /// The product, without the axes that rank-1 operands do not have.
  Shape result() const;
  /// The shape that lines an operand of the result, such as a bias, up with the product.
  Shape lined_up(const Shape& operand) const;

  Shape batch_a;
  Shape batch_b;
  Shape batch;
  std::int64_t m = 0;
  std::int64_t k = 0;
  std::int64_t n = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  bool vector_a = false;
  bool vector_b = false;
};

}  // namespace lockstep
