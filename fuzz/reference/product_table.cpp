#include "fuzz/reference/product_table.h"

#include <cstring>
#include <span>

#include "common/base/collect.h"
#include "common/base/numeric.h"

namespace lockstep::fuzz {
namespace {

constexpr std::int64_t block_rows = 6;
constexpr std::int64_t strip_columns = 8;

/// A right matrix that is too large is cut into panels that stay in the cache. Each panel reads all
/// of the left matrix again, so it has enough columns to be worth that.
std::int64_t panel_columns_for(const ProductTable::Sizes& sizes) {
  constexpr std::int64_t most_uncut = 1 << 22;
  constexpr std::int64_t panel_elements = 1 << 17;
  if (sizes.depth * sizes.columns <= most_uncut) return sizes.columns;
  const std::int64_t strips =
      std::max<std::int64_t>(panel_elements / sizes.depth / strip_columns, 4);
  return std::min(strips * strip_columns, sizes.columns);
}

/// Beyond 2^24 it does not matter, as no such sum is exact.
bool is_whole(double value) {
  return std::abs(value) < 0x1p24 && value == static_cast<std::int32_t>(value);
}

/// left[block_rows, depth] x right, which is in strips of [depth, strip_columns]. It visits only
/// the `terms`, as a probe's operand may be nearly all zeros.
#if defined(__x86_64__)
[[gnu::target_clones("fma", "default")]]
#endif
void multiply_block(const double* left, const double* right, double* product, std::int64_t depth, std::int64_t width, std::span<const std::int64_t> terms) {
  using Four [[gnu::vector_size(32)]] = double;
  for (std::int64_t column = 0; column < width;
       column += strip_columns, right += depth * strip_columns) {
    Four totals[block_rows][2] = {};
    for (const std::int64_t k : terms) {
      Four first;
      Four second;
      std::memcpy(&first, right + k * strip_columns, sizeof first);
      std::memcpy(&second, right + k * strip_columns + 4, sizeof second);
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
    return std::ranges::all_of(x.ranges, &Allowed::is_finite) &&
           std::ranges::all_of(x.values, [](double v) { return std::isfinite(v); });
  };
  const bool pays = sizes.rows <= most_held / (sizes.columns + strip_columns) &&
                    sizes.depth <= most_held / (panel_columns_for(sizes) + strip_columns) &&
                    sizes.rows * sizes.depth * sizes.columns >= 1 << 12 && is_plain(in[0]) &&
                    is_plain(in[1]);
  return pays ? std::make_shared<ProductTables>(sizes, in) : nullptr;
}

ProductTable::Factor::Factor(const Operand& x)
    : values(&x.values), reaches(collect<double>(x.ranges, [](const Allowed& range) {
        return std::abs(range.value) + range.radius();
      })) {}

ProductTable::ProductTable(const Sizes& sizes, const std::array<Factor, 2>& factors, RowReader left,
                           const Places& right)
    : sizes_(sizes),
      width_(ceil_div(sizes.columns, strip_columns) * strip_columns),
      left_values_(factors[0].values->data()),
      left_reaches_(factors[0].reaches.empty() ? nullptr : factors[0].reaches.data()),
      left_(std::move(left)),
      blocks_(ceil_div(sizes.rows, block_rows)) {
  bool has_zeros = false;
  const auto in_strips = [&](const Float64s& from) {
    std::vector<double> strips(sizes.depth * width_);
    for (std::int64_t k = 0; k < sizes.depth; ++k) {
      for (std::int64_t j = 0; j < sizes.columns; ++j) {
        const double value = from[right.first + k * right.row_step + j * right.column_step];
        strips[(j / strip_columns * sizes.depth + k) * strip_columns + j % strip_columns] = value;
        has_zeros |= value == 0;
      }
    }
    return strips;
  };
  right_.values = in_strips(*factors[1].values);
  right_is_whole_ = std::ranges::all_of(right_.values, is_whole);
  right_.magnitudes = magnitudes_of(right_.values);
  if (!factors[0].reaches.empty()) right_.reaches = right_.magnitudes;
  if (!factors[1].reaches.empty()) right_.reaches = in_strips(factors[1].reaches);
  if (has_zeros)
    right_.presence = presence_of(right_.reaches.empty() ? right_.values : right_.reaches);

  if (sizes.rows * sizes.depth * sizes.columns < 1 << 23) return;
  runner_ahead_ = std::async(std::launch::async, [this] {
    for (std::int64_t i = 0; i < std::ssize(blocks_) && !is_abandoned_; ++i) block(i);
  });
}

void ProductTable::complete() {
  // From the end, since the other thread starts at the front.
  for (std::int64_t i = std::ssize(blocks_); i-- > 0;) block(i);
  runner_ahead_ = {};
  right_ = {};
}

const ProductTable::Block& ProductTable::block(std::int64_t number) {
  Block& wanted = blocks_[number];
  std::call_once(wanted.once, [&] { compute(wanted, number * block_rows); });
  return wanted;
}

void ProductTable::compute(Block& block, std::int64_t first_row) const {
  const std::int64_t depth = sizes_.depth;
  const auto rows_from = [&](const double* from) {
    std::vector<double> rows(block_rows * depth);
    for (std::int64_t i = 0; i < std::min(block_rows, sizes_.rows - first_row); ++i)
      left_(from, first_row + i, &rows[i * depth]);
    return rows;
  };
  std::vector<double> left = rows_from(left_values_);
  std::vector<std::int64_t> terms;
  for (std::int64_t k = 0; k < depth; ++k) {
    bool counts = left_reaches_ != nullptr;
    for (std::int64_t i = 0; i < block_rows && !counts; ++i) counts = left[i * depth + k] != 0;
    if (counts) terms.push_back(k);
  }
  const auto product = [&](const std::vector<double>& rows, const std::vector<double>& strips) {
    std::vector<double> sums(block_rows * width_);
    multiply_block(rows.data(), strips.data(), sums.data(), depth, width_, terms);
    return sums;
  };
  block.is_whole = right_is_whole_ && std::ranges::all_of(left, is_whole);

  Parts& sums = block.sums;
  sums.values = product(left, right_.values);
  left = magnitudes_of(std::move(left));
  sums.magnitudes = product(left, right_.magnitudes);
  if (left_reaches_ != nullptr) left = rows_from(left_reaches_);
  if (!right_.reaches.empty()) sums.reaches = product(left, right_.reaches);
  if (!right_.presence.empty()) {
    sums.presence = product(presence_of(left), right_.presence);
    return;
  }
  for (std::int64_t i = 0; i < block_rows; ++i) {
    const auto zeros = std::ranges::count(std::span(left).subspan(i * depth, depth), 0.0);
    sums.presence.insert(sums.presence.end(), width_, static_cast<double>(depth - zeros));
  }
}

std::optional<Sum> ProductTable::at(std::int64_t row, std::int64_t column) {
  if (latest_ != &blocks_[row / block_rows]) latest_ = &block(row / block_rows);
  const Parts& sums = latest_->sums;
  const std::int64_t place = row % block_rows * width_ + column;
  const double value = sums.values[place];
  const double magnitude = sums.magnitudes[place];
  // No term can move further than it does when both of its factors move away from zero.
  const double doubt = sums.reaches.empty() ? 0 : sums.reaches[place] - magnitude;
  const bool are_whole = latest_->is_whole || sums.presence[place] == 0;
  if (!are_whole && doubt == 0 && is_whole(magnitude) && is_whole(value)) return std::nullopt;
  return Sum::of(value, magnitude, sums.presence[place], are_whole, doubt);
}

ProductTables::ProductTables(const ProductTable::Sizes& sizes, const Operands& in)
    : sizes_(sizes),
      panel_columns_(panel_columns_for(sizes)),
      factors_{ProductTable::Factor(in[0]), ProductTable::Factor(in[1])} {}

void ProductTables::start(const Matrices& matrices) {
  panels_.clear();
  for (std::int64_t column = 0; column < sizes_.columns; column += panel_columns_) {
    ProductTable::Sizes sizes = sizes_;
    sizes.columns = std::min(panel_columns_, sizes_.columns - column);
    ProductTable::Places right = matrices.right;
    right.first += column * right.column_step;
    ProductTable& panel = panels_.emplace_back(sizes, factors_, matrices.left, right);
    if (panel_columns_ < sizes_.columns) panel.complete();
  }
}

}  // namespace lockstep::fuzz
