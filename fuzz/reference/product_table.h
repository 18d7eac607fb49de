#pragma once

#include <deque>
#include <functional>
#include <future>

#include <lockstep/operand.h>

namespace lockstep::fuzz {

/// The sums of a large matrix product, a hundred times as fast as a term at a time. The naive
/// references stay the definition, and a test holds this to them.
class ProductTable {
 public:
  struct Sizes {
    std::int64_t rows;
    std::int64_t depth;
    std::int64_t columns;
  };
  /// Writes the elements of one row of a matrix over zeros, from an array laid out as its operand.
  using RowReader = std::function<void(const double* from, std::int64_t row, double* into)>;
  /// Where the elements of the right matrix lie in its operand.
  struct Places {
    std::int64_t first;
    std::int64_t row_step;
    std::int64_t column_step;
  };
  struct Factor {
    explicit Factor(const Operand& x);

    const Float64s* values;
    /// The largest magnitude that each element may have. Empty if the values are exact.
    Float64s reaches;
  };

  /// The factors must outlive this.
  ProductTable(const Sizes& sizes, const std::array<Factor, 2>& factors, RowReader left,
               const Places& right);
  ~ProductTable() { is_abandoned_ = true; }

  /// Computes all the sums now, and frees its copies of the right matrix.
  void complete();
  /// Nothing where only the terms themselves can tell whether the sum is exact.
  std::optional<Sum> at(std::int64_t row, std::int64_t column);

 private:
  /// Of a matrix, or of the sums: the elements, their magnitudes, their reaches if any is in doubt,
  /// and 1 for each that may not be zero.
  struct Parts {
    std::vector<double> values;
    std::vector<double> magnitudes;
    std::vector<double> reaches;
    std::vector<double> presence;
  };

  /// A few rows of the sums, computed by whichever thread first wants them.
  struct Block {
    std::once_flag once;
    Parts sums;
    bool is_whole = false;
  };

  const Block& block(std::int64_t number);
  void compute(Block& block, std::int64_t first_row) const;

  Sizes sizes_;
  std::int64_t width_;
  const double* left_values_;
  /// Null if the values are exact.
  const double* left_reaches_;
  RowReader left_;
  Parts right_;
  bool right_is_whole_ = true;
  std::vector<Block> blocks_;
  const Block* latest_ = nullptr;
  std::atomic<bool> is_abandoned_ = false;
  /// Computes a large table's blocks while the checker reads the earlier ones.
  std::future<void> runner_ahead_;
};

/// Of a batch of products, the sums of the one that was last asked for. A table needs several
/// float64 copies of its right matrix, so a large matrix gets a table for each panel of its columns
/// in turn.
class ProductTables {
 public:
  struct Matrices {
    ProductTable::RowReader left;
    ProductTable::Places right;
  };

  ProductTables(const ProductTable::Sizes& sizes, const Operands& in);

  /// As `ProductTable::at`, in the product of that number. `matrices()` gives its Matrices.
  std::optional<Sum> at(std::int64_t number, std::int64_t row, std::int64_t column, auto matrices) {
    if (panels_.empty() || number != number_) start(matrices());
    number_ = number;
    if (panel_columns_ == sizes_.columns) return panels_.front().at(row, column);
    return panels_[column / panel_columns_].at(row, column % panel_columns_);
  }

 private:
  void start(const Matrices& matrices);

  ProductTable::Sizes sizes_;
  std::int64_t panel_columns_;
  std::array<ProductTable::Factor, 2> factors_;
  std::deque<ProductTable> panels_;
  std::int64_t number_ = 0;
};

/// Null unless the product of the first two operands is large, and they are finite.
std::shared_ptr<ProductTables> tables_if_they_pay(const ProductTable::Sizes& sizes,
                                                  const Operands& in);

}  // namespace lockstep::fuzz
