#include "common/ops/matmul.h"

#include "fuzz/reference/families/fused.h"
#include "fuzz/reference/product_table.h"

namespace lockstep::fuzz {
namespace {

Expected matmul(const Operands& in, const MatmulOptions& options) {
  const Operand& a = in[0];
  const Operand& b = in[1];
  const auto batch_of = [](const Operand& x) { return x.sizes.part(0, std::max(x.rank() - 2, 0)); };
  const Index batch = broadcast_sizes(batch_of(a), batch_of(b));
  Index sizes = batch;
  if (a.rank() > 1) sizes.push(a.sizes[options.transpose_a ? -1 : -2]);
  if (b.rank() > 1) sizes.push(b.sizes[options.transpose_b ? -2 : -1]);
  const int a_inner = a.rank() > 1 && options.transpose_a ? -2 : -1;
  const int b_inner = b.rank() > 1 && !options.transpose_b ? -2 : -1;

  const ProductTable::Sizes extent{a.rank() > 1 ? sizes[batch.rank()] : 1, a.sizes[a_inner],
                                   b.rank() > 1 ? sizes[-1] : 1};
  const auto places_in = [](const Operand& x, const Index& matrix, std::int64_t rows,
                            std::int64_t columns, bool transposed) -> ProductTable::Places {
    return {x.place_for(matrix.followed_by({0, 0})), transposed ? 1 : columns,
            transposed ? rows : 1};
  };
  const auto matrices_for = [=, &a, &b](const Index& matrix) -> ProductTables::Matrices {
    const auto left = places_in(a, matrix, extent.rows, extent.depth, options.transpose_a);
    return {[=](const double* from, std::int64_t row, double* into) {
              for (std::int64_t k = 0; k < extent.depth; ++k)
                into[k] = from[left.first + row * left.row_step + k * left.column_step];
            },
            places_in(b, matrix, extent.depth, extent.columns, options.transpose_b)};
  };

  return fused(sizes, in, options,
               [=, &a, &b, tables = tables_if_they_pay(extent, in)](const Index& at) {
                 // Both matrix coordinates start as the row, or the column; k then replaces one.
                 const std::int64_t row = a.rank() > 1 ? at[batch.rank()] : 0;
                 const std::int64_t column = b.rank() > 1 ? at[-1] : 0;
                 if (tables) {
                   const Index matrix = at.part(0, batch.rank());
                   if (const auto total = tables->at(flat_index(matrix, batch), row, column,
                                                     [&] { return matrices_for(matrix); }))
                     return Products{*total, std::nullopt};
                 }
                 Index left = at.part(0, batch.rank()).followed_by({row, row});
                 Index right = at.part(0, batch.rank()).followed_by({column, column});
                 Sum total;
                 for (std::int64_t k = 0; k < a.sizes[a_inner]; ++k) {
                   left[a_inner] = right[b_inner] = k;
                   add_product(total, a, a.place_for(left), b, b.place_for(right));
                 }
                 return Products{total, std::nullopt};
               });
}

Shape matrix(const Shape& batch, std::int64_t rows, std::int64_t columns, bool transposed) {
  Dims sizes = batch.dims();
  sizes.insert(sizes.end(), {transposed ? columns : rows, transposed ? rows : columns});
  return sizes;
}

Shape batch_of(const Shape& shape) {
  return std::span(shape.begin(), std::max(shape.rank() - 2, 0));
}

Proposal propose_matmul(ShapeRng& draw) {
  MatmulOptions options{draw.chance(0.35), draw.chance(0.35)};
  const auto existing = draw.existing(1, Shape::max_rank);
  // A long inner size, mostly with a vector on one side, is where engines switch paths.
  const bool deep = !existing && draw.chance(draw.is_real() ? 0.1 : 0.35);
  const auto outer_size = [&] {
    if (deep) return draw.coin() ? 1 : draw.positive(3);
    return draw.chance(0.03) ? draw.edge() : draw.size();
  };

  Shape a;
  if (existing) {
    a = existing->shape;
  } else {
    Dims batch(draw.weighted({55, 25, 12, 5, 3}));
    for (std::int64_t& size : batch) size = deep ? draw.positive(2) : draw.batch();
    const std::int64_t k = deep ? draw.edge() : draw.size();
    a = draw.chance(0.12) ? Shape{k} : matrix(batch, outer_size(), k, options.transpose_a);
  }
  const std::int64_t k = a[a.rank() > 1 && options.transpose_a ? -2 : -1];
  const Shape batch = draw.partner(batch_of(a), 4);
  const Shape b =
      draw.chance(0.12) ? Shape{k} : matrix(batch, k, outer_size(), options.transpose_b);

  OperandSpecs operands{TensorSpec{a}, TensorSpec{b}};
  draw_fused(draw, operands, options, MatmulGeometry(a, b, options).result());
  return {operands, options};
}

std::int64_t inner_size(const OperandSpecs& operands, const MatmulOptions& options) {
  return MatmulGeometry(operands[0]->shape, operands[1]->shape, options).k;
}

}  // namespace

void add_matmul_entries(OpEntries& entries) {
  entries["matmul"] = {fused_bound, matmul, propose_matmul,
                       inner_size,  {},     glsl_fused<MatmulOptions>};
  entries["matmul"].summands = Summands::products;
  entries["matmul"].has_tables = true;
  entries["matmul"].revision = 3;
}

}  // namespace lockstep::fuzz
