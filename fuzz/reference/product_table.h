#pragma once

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
  struct Factor {
    explicit Factor(const Operand& x);

    const double* values;
    /// The largest magnitude that each element may have. Empty if the values are exact.
    std::vector<double> reaches;
  };

  /// The factors must outlive this.
  ProductTable(const Sizes& sizes, const std::array<Factor, 2>& factors, RowReader left,
               const RowReader& right);
  ~ProductTable() { is_abandoned_ = true; }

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
  const Factor* left_factor_;
  RowReader left_;
  Parts right_;
  bool right_is_whole_ = true;
  std::vector<Block> blocks_;
  const Block* latest_ = nullptr;
  std::atomic<bool> is_abandoned_ = false;
  /// Computes a large table's blocks while the checker reads the earlier ones.
  std::future<void> runner_ahead_;
};

/// Of a batch of products, the table that was last asked for.
class ProductTables {
 public:
  ProductTables(const ProductTable::Sizes& sizes, const Operands& in)
      : sizes_(sizes), factors_{ProductTable::Factor(in[0]), ProductTable::Factor(in[1])} {}

  /// `readers()` gives those of the left and the right matrix.
  ProductTable& get(std::int64_t number, auto readers) {
    if (!table_ || number != number_) {
      const std::array<ProductTable::RowReader, 2> both = readers();
      table_.emplace(sizes_, factors_, both[0], both[1]);
    }
    number_ = number;
    return *table_;
  }

 private:
  ProductTable::Sizes sizes_;
  std::array<ProductTable::Factor, 2> factors_;
  std::optional<ProductTable> table_;
  std::int64_t number_ = 0;
};

/// Null unless the product of the first two operands is large, and they are finite.
std::shared_ptr<ProductTables> tables_if_they_pay(const ProductTable::Sizes& sizes,
                                                  const Operands& in);

}  // namespace lockstep::fuzz
