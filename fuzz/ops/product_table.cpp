#include "fuzz/ops/product_table.h"

#include <cstring>
#include <span>

#include "common/base/numeric.h"

namespace lockstep::fuzz {
namespace {

constexpr std::int64_t block_rows = 6;
constexpr std::int64_t strip_columns = 8;

bool is_whole(double value) { return value == std::trunc(value); }

/// left[block_rows, depth] x right, which is in strips of [depth, strip_columns].
#if defined(__x86_64__)
[[gnu::target_clones("avx2", "default")]]
#endif
void multiply_block(const double* left, const double* right, double* product, std::int64_t depth, std::int64_t width) {
  using Four [[gnu::vector_size(32)]] = double;
  for (std::int64_t column = 0; column < width; column += strip_columns) {
    Four totals[block_rows][2] = {};
    for (std::int64_t k = 0; k < depth; ++k, right += strip_columns) {
      Four first;
      Four second;
      std::memcpy(&first, right, sizeof first);
      std::memcpy(&second, right + 4, sizeof second);
#pragma GCC unroll 6
      for (int row = 0; row < block_rows; ++row) {
        totals[row][0] += left[row * depth + k] * first;
        totals[row][1] += left[row * depth + k] * second;
      }
    }
    for (int row = 0; row < block_rows; ++row)
      std::memcpy(product + row * width + column, totals[row], sizeof totals[row]);
  }
}

std::vector<double> magnitudes_of(std::vector<double> values) {
  for (double& value : values) value = std::abs(value);
  return values;
}

std::vector<double> presence_of(std::vector<double> values) {
  for (double& value : values) value = value != 0 ? 1 : 0;
  return values;
}

}  // namespace

std::shared_ptr<ProductTables> tables_if_they_pay(const ProductTable::Sizes& sizes,
                                                  const Operands& in) {
  constexpr std::int64_t most_held = 1 << 25;
  const auto is_plain = [](const Operand& x) {
    return x.ranges.empty() &&
           std::ranges::all_of(x.values, [](double v) { return std::isfinite(v); });
  };
  const bool pays =
      std::max(sizes.rows, sizes.depth) <= most_held / (sizes.columns + strip_columns) &&
      sizes.rows * sizes.depth * sizes.columns >= 1 << 12 && is_plain(in[0]) && is_plain(in[1]);
  return pays ? std::make_shared<ProductTables>() : nullptr;
}

ProductTable::ProductTable(const Sizes& sizes, RowReader left, const RowReader& right)
    : sizes_(sizes),
      width_(ceil_div(sizes.columns, strip_columns) * strip_columns),
      left_(std::move(left)),
      blocks_(ceil_div(sizes.rows, block_rows)),
      block_is_whole_(blocks_.size()) {
  auto& [values, magnitudes, presence] = right_;
  values.resize(sizes.depth * width_);
  std::vector<double> row;
  for (std::int64_t k = 0; k < sizes.depth; ++k) {
    row.assign(sizes.columns, 0);
    right(k, row.data());
    for (std::int64_t j = 0; j < sizes.columns; ++j) {
      values[(j / strip_columns * sizes.depth + k) * strip_columns + j % strip_columns] = row[j];
      right_is_whole_ = right_is_whole_ && is_whole(row[j]);
      right_has_zeros_ |= row[j] == 0;
    }
  }
  magnitudes = magnitudes_of(values);
  if (right_has_zeros_) presence = presence_of(values);
}

ProductTable::Parts ProductTable::compute_block(std::int64_t first_row) {
  const std::int64_t depth = sizes_.depth;
  std::vector<double> left(block_rows * depth);
  for (std::int64_t i = 0; i < std::min(block_rows, sizes_.rows - first_row); ++i)
    left_(first_row + i, &left[i * depth]);
  block_is_whole_[first_row / block_rows] = right_is_whole_ && std::ranges::all_of(left, is_whole);

  Parts sums;
  for (std::vector<double>& part : sums) part.resize(block_rows * width_);
  multiply_block(left.data(), right_[0].data(), sums[0].data(), depth, width_);
  multiply_block(magnitudes_of(left).data(), right_[1].data(), sums[1].data(), depth, width_);
  if (right_has_zeros_) {
    multiply_block(presence_of(left).data(), right_[2].data(), sums[2].data(), depth, width_);
    return sums;
  }
  for (std::int64_t i = 0; i < block_rows; ++i) {
    const auto zeros = std::ranges::count(std::span(left).subspan(i * depth, depth), 0.0);
    std::fill_n(&sums[2][i * width_], width_, static_cast<double>(depth - zeros));
  }
  return sums;
}

std::optional<Sum> ProductTable::at(std::int64_t row, std::int64_t column) {
  Parts& block = blocks_[row / block_rows];
  if (block[0].empty()) block = compute_block(row - row % block_rows);
  const auto part = [&](int which) { return block[which][row % block_rows * width_ + column]; };
  const bool are_whole = block_is_whole_[row / block_rows] || part(2) == 0;
  if (!are_whole && part(1) < 0x1p24 && is_whole(part(0)) && is_whole(part(1))) return std::nullopt;
  return Sum::of(part(0), part(1), part(2), are_whole);
}

}  // namespace lockstep::fuzz
