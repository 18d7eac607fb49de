#include "engine_cpu/kernels/products.h"

namespace lockstep::cpu {
namespace {

/// The rows that `Routines::multiply` keeps in registers.
constexpr std::int64_t tile_rows = 6;

}  // namespace

Factors::Factors(Workspace& workspace, const Array& source, const Places& places,
                 std::int64_t depth, std::int64_t columns, std::int64_t rows)
    : k(depth), n(columns), routines_(&workspace.routines), array_(source), matrix_step_(k * n) {
  const std::int64_t packet = routines_->packet_size;
  const bool is_dense = places.row_step == n && places.column_step == 1 &&
                        places.first_of(places.count - 1) == (places.count - 1) * k * n;
  if (is_dense && n % packet == 0 && rows <= tile_rows && !workspace.is_weight(source)) {
    workspace.paths.took("matmul.unpacked");
    row_step_ = n;
    return;
  }
  matrix_step_ = k * ceil_div(n, packet) * packet;
  array_ = workspace.ahead(source, [&] {
    Array packed = workspace.allocate({{places.count, k, ceil_div(n, packet) * packet}});
    if (!packed.storage) return packed;
    const std::int64_t width = routines_->panel_width;
    const std::int64_t panels = ceil_div(n, width);
    workspace.in_parallel(places.count * panels, k * width, [=, *this](Share share) {
      for (std::int64_t at = share.first, count = 0; at < share.end; at += count) {
        const auto [matrix, panel] = std::div(at, panels);
        count = std::min(panels - panel, share.end - at);
        const std::int64_t column = panel * width;
        routines_->pack({data(source) + places.first_of(matrix) + column * places.column_step,
                         places.row_step, places.column_step},
                        k, std::min(count * width, n - column),
                        data(packed) + matrix * matrix_step_ + column * k);
      }
    });
    return packed;
  });
}

Factors::Factors(Workspace& workspace, const Array& b, const MatmulGeometry& sizes,
                 std::int64_t rows)
    : Factors(workspace, b,
              {sizes.batch_b.elements(),
               [size = sizes.k * sizes.n](std::int64_t i) { return i * size; },
               sizes.transpose_b ? 1 : sizes.n, sizes.transpose_b ? sizes.k : 1},
              sizes.k, sizes.n, rows) {}

void Factors::take_as_bytes(Workspace& workspace, const Array& source, const ZeroPoint& zero) {
  workspace.paths.took(workspace.uses_dot_products ? Path("integer.dots")
                                                   : Path("integer.widened"));
  multiply_ =
      workspace.uses_dot_products ? routines_->multiply_bytes_by_dots : routines_->multiply_bytes;
  zero_ = zero;
  column_sums_ = workspace.ahead(source, [&] {
    Array sums = workspace.zeros({{n}, DType::int32});
    workspace.run([source, sums, depth = k, columns = n] {
      const std::int8_t* bytes = data<std::int8_t>(source);
      const std::span<std::uint32_t> totals(data<std::uint32_t>(sums), columns);
      for (std::int64_t row = 0; row < depth; ++row) {
        for (std::uint32_t& total : totals) {
          total += bytes[0] + bytes[1] + bytes[2] + bytes[3];
          bytes += sizeof(total);
        }
      }
    });
    return sums;
  });
}

void Factors::multiply(Product product, std::int64_t matrix, std::int64_t column) const {
  product.b =
      data(array_) + (k == 0 ? 0 : matrix * matrix_step_ + column * (row_step_ > 0 ? 1 : k));
  product.b_step = row_step_;
  product.k = k;
  if (column_sums_.storage)
    product.finish = {.bias = data(column_sums_) + column, .zero = zero_.byte()};
  // A few rows at a time across all columns, so that they are read as they lie.
  constexpr std::int64_t rows_together = 16;
  if (row_step_ > routines_->panel_width && product.places == nullptr) {
    Product part = product;
    part.finish = {};
    for (part.k = rows_together; product.k > rows_together; product.k -= rows_together) {
      multiply_(part);
      part.a.data = product.a.data += rows_together * product.a.column_step;
      part.b = product.b += rows_together * row_step_;
      part.resumes = product.resumes = true;
    }
  }
  multiply_(product);
}

Bands::Bands(Workspace& workspace, std::int64_t batch, std::int64_t m, std::int64_t k,
             std::int64_t n, const Epilogue& epilogue, Split split)
    : workspace_(&workspace), m_(m), n_(n), count_(batch * m) {
  // A tile of one row takes about half as long as a whole one.
  const std::int64_t cost_of_sum =
      ceil_div((k + 1) * ceil_div(tile_rows / 2, m), terms_per_read) + epilogue.cost();
  const std::int64_t width = workspace.routines.panel_width;
  cost_ = std::max(n, workspace.routines.packet_size) * cost_of_sum;
  const bool has_few_rows = m < 2 * tile_rows || n >= 8 * m;
  const bool is_even = ceil_div(n, width) >= 4 * workspace.shares_of(count_, cost_) ||
                       n % (width * workspace.shares_of(count_, cost_)) == 0;
  if (split != Split::rows && batch == 1 && n > width &&
      (has_few_rows || (split == Split::panels_if_even && is_even))) {
    panel_width_ = width;
    count_ = ceil_div(n, width);
    cost_ = m * width * cost_of_sum;
  }
  shares = workspace.shares_of(count_, cost_);

  // Each band reads all of the factor, so a factor that leaves the cache calls for taller ones.
  const std::int64_t room = workspace.options.band_elements;
  const std::int64_t most = std::max(
      {room / (k + n), std::min(tile_rows * k * n / room, 4 * room / (k + 1)), std::int64_t{1}});
  const std::int64_t own = std::min(m, panel_width_ > 0 ? m : ceil_div(count_, shares));
  rows = ceil_div(own, std::max<std::int64_t>((own + most / 2) / most, 1));
  if (rows > tile_rows) rows = std::min(ceil_div(rows, tile_rows) * tile_rows, own);
  if (rows < own) workspace.paths.took("bands");
}

}  // namespace lockstep::cpu
