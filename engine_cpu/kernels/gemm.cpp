#include <Eigen/Core>

#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

template <int Order>
using Matrix = Eigen::Map<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Order>,
                          Eigen::Unaligned, Eigen::OuterStride<>>;

/// Calls `use` with the matrix; a transposed row-major matrix is a column-major one.
void with_matrix(MatrixRef matrix, std::int64_t rows, std::int64_t columns, auto use) {
  const Eigen::OuterStride<> stride(matrix.row_stride);
  if (matrix.transposed) {
    use(Matrix<Eigen::ColMajor>(matrix.data, rows, columns, stride));
  } else {
    use(Matrix<Eigen::RowMajor>(matrix.data, rows, columns, stride));
  }
}

}  // namespace

void gemm(MatrixRef a, MatrixRef b, MatrixRef product, std::int64_t m, std::int64_t k,
          std::int64_t n, Into into) {
  Matrix<Eigen::RowMajor> result(product.data, m, n, Eigen::OuterStride<>(product.row_stride));
  if (into == Into::overwrite) result.setZero();
  with_matrix(a, m, k, [&](const auto& left) {
    with_matrix(b, k, n, [&](const auto& right) { result.noalias() += left * right; });
  });
}

std::string eigen_description() {
  return fmt::format("Eigen {}.{}.{}, {} floats a vector", EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION,
                     EIGEN_MINOR_VERSION,
                     static_cast<int>(Eigen::internal::packet_traits<float>::size));
}

}  // namespace lockstep::cpu
