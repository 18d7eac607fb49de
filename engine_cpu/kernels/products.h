#pragma once

// What matmul and the convolutions share: the right-hand operand, and how the work is cut up.

#include <bit>

#include "common/base/numeric.h"
#include "common/ops/convolution.h"
#include "common/ops/matmul.h"
#include "engine_cpu/kernels/epilogue.h"

namespace lockstep::cpu {

/// A multiply-add in a product costs about this share of reading an element.
constexpr std::int64_t terms_per_read = 8;

/// Says which of an operand's matrices serves each matrix of the result.
class Batches {
 public:
  Batches(const Shape& own, const Shape& result)
      : result_(result), strides_(broadcast_strides(own, result.rank())) {}

  std::int64_t operator()(std::int64_t index) const {
    std::int64_t source = 0;
    for (int axis = result_.rank(); index > 0 && axis-- > 0; index /= result_[axis])
      source += index % result_[axis] * strides_[axis];
    return source;
  }

 private:
  Shape result_;
  Dims strides_;
};

/// That of the left operand in a product of bytes.
struct ZeroPoint {
  /// For a task.
  std::uint8_t byte() const { return scalar ? *data<std::int32_t>(*scalar) & 0xff : 0; }

  std::optional<Array> scalar;
};

/// Matrices [k, n], in the form that products read.
class Factors {
 public:
  /// Where they lie in an array.
  struct Places {
    std::int64_t count;
    std::function<std::int64_t(std::int64_t matrix)> first_of;
    std::int64_t row_step;
    std::int64_t column_step = 1;
  };

  /// Each will meet `rows` rows. For few, packing would take longer than the product.
  Factors(Workspace& workspace, const Array& source, const Places& places, std::int64_t depth,
          std::int64_t columns, std::int64_t rows);
  /// A matmul's second operand.
  Factors(Workspace& workspace, const Array& b, const MatmulGeometry& sizes, std::int64_t rows);

  /// From here on, the elements of both operands are words of four bytes. `source` is one matrix.
  void take_as_bytes(Workspace& workspace, const Array& source, const ZeroPoint& zero);
  /// For a task: the element of a left operand that adds nothing to a sum.
  float neutral() const { return std::bit_cast<float>(zero_.byte() * 0x01010101U); }

  /// For a task: fills in `b` and `k`, and runs the product. It starts at the first column of a
  /// panel.
  void multiply(Product product, std::int64_t matrix, std::int64_t column) const;

  std::int64_t k;
  std::int64_t n;

 private:
  const Routines* routines_;
  Array array_;
  std::int64_t matrix_step_;
  /// 0 once they are packed.
  std::int64_t row_step_ = 0;
  void (*multiply_)(const Product& product) = routines_->multiply;
  /// For bytes.
  Array column_sums_;
  ZeroPoint zero_;
};

/// Some rows of one matrix of a result, and some of their columns.
struct Band {
  std::int64_t row;
  std::int64_t rows;
  std::int64_t column;
  std::int64_t columns;
  /// Below `Bands::shares`.
  int share;
};

/// Cuts `batch` results [m, n] into bands that stay in the cache, and shares those out.
class Bands {
 public:
  /// What threads get parts of. Rows keep each thread on the same pixels from layer to layer;
  /// panels keep it on those that it has just packed.
  enum class Split : std::uint8_t { rows, rows_unless_few, panels_if_even };

  Bands(Workspace& workspace, std::int64_t batch, std::int64_t m, std::int64_t k, std::int64_t n,
        const Epilogue& epilogue, Split split);

  /// A task that calls `work` for each band.
  void for_each(auto work) const {
    workspace_->in_parallel(count_, cost_, [*this, work = std::move(work)](Share share) {
      Band band{0, 0, 0, n_, share.number};
      std::int64_t end = m_;
      if (panel_width_ > 0) {
        band.column = share.first * panel_width_;
        band.columns = std::min(share.end * panel_width_, n_) - band.column;
      } else {
        std::tie(band.row, end) = std::tie(share.first, share.end);
      }
      for (; band.row < end; band.row += band.rows) {
        band.rows = std::min({rows, m_ - band.row % m_, end - band.row});
        work(band);
      }
    });
  }
  /// The same for `multiply` and then the epilogue.
  void run(Epilogue epilogue, auto multiply) const {
    for_each([n = n_, epilogue = std::move(epilogue), multiply](const Band& band) {
      multiply(band, epilogue);
      const std::int64_t together = band.columns == n ? band.rows : 1;
      for (std::int64_t row = band.row; row < band.row + band.rows; row += together)
        epilogue.apply(row * n + band.column,
                       (row + together - 1) * n + band.column + band.columns);
    });
  }

  /// The most in a band.
  std::int64_t rows;
  int shares = 1;

 private:
  Workspace* workspace_;
  std::int64_t m_;
  std::int64_t n_;
  /// Set if the threads share out panels, and not rows.
  std::int64_t panel_width_ = 0;
  std::int64_t count_;
  std::int64_t cost_;
};

/// A matrix for each group.
Factors filters_of(Workspace& workspace, const Array& w, const ConvGeometry& conv);
/// Writes `y` in `nhwc`. Only an image that `reads_planes` may have the other layout.
void convolve_by_products(Workspace& workspace, const Array& x, Layout layout,
                          const Factors& filters, const Array& y, const ConvGeometry& conv,
                          const Epilogue& epilogue);

}  // namespace lockstep::cpu
