#pragma once

#include <functional>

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
  /// Writes the elements of one row of a matrix, over zeros.
  using RowReader = std::function<void(std::int64_t row, double* into)>;

  ProductTable(const Sizes& sizes, RowReader left, const RowReader& right);

  /// Nothing where only the terms themselves can tell whether the sum is exact.
  std::optional<Sum> at(std::int64_t row, std::int64_t column);

 private:
  /// The elements, their magnitudes, and 1 for each that is not zero: of a matrix, or their sums.
  using Parts = std::array<std::vector<double>, 3>;

  Parts compute_block(std::int64_t first_row);

  Sizes sizes_;
  std::int64_t width_;
  RowReader left_;
  Parts right_;
  bool right_is_whole_ = true;
  bool right_has_zeros_ = false;
  /// A few rows each, computed when one of them is first asked for.
  std::vector<Parts> blocks_;
  std::vector<bool> block_is_whole_;
};

/// Of a batch of products, the table that was last asked for.
class ProductTables {
 public:
  ProductTable& get(std::int64_t number, auto make) {
    if (!table_ || number != number_) table_ = make();
    number_ = number;
    return *table_;
  }

 private:
  std::optional<ProductTable> table_;
  std::int64_t number_ = 0;
};

/// Null unless the product of the first two operands is large, and they are exact and finite.
std::shared_ptr<ProductTables> tables_if_they_pay(const ProductTable::Sizes& sizes,
                                                  const Operands& in);

}  // namespace lockstep::fuzz
