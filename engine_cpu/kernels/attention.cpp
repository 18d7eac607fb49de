#include "common/ops/composites.h"
#include "engine_cpu/kernels/products.h"

namespace lockstep::cpu {
namespace {

/// A band of queries at a time, whose scores never leave the cache. Each step is the routine that
/// it has alone, so fusing changes no bit.
Array attention(Workspace& workspace, const Args& args) {
  workspace.paths.took("attention.bands");
  const Array queries = args[0];
  const MatmulGeometry first(queries.shape, args[1].shape,
                             {.transpose_b = args.options<Attention>().transposes_keys});
  const MatmulGeometry second(first.product(), args[2].shape);
  const Factors keys(workspace, args[1], first, first.m);
  const Factors values(workspace, args[2], second, first.m);
  Array y = workspace.allocate(args.result);

  // The bands have rooms of their own, so the scores need only their shape.
  const Epilogue epilogue(workspace, Sequel().then(args), {first.product()}, first.n);
  const Bands bands(workspace, first.batch.elements(), first.m, first.k + second.n, first.n,
                    epilogue, Bands::Split::rows);
  const Array room = workspace.allocate({{bands.shares, bands.rows, first.n}});
  bands.for_each([=, &routines = workspace.routines, m = first.m,
                  query_of = Batches(first.batch_a, first.batch),
                  key_of = Batches(first.batch_b, first.batch),
                  value_of = Batches(second.batch_b, first.batch)](const Band& band) {
    const auto [matrix, row] = std::div(band.row, m);
    float* scores = data(room) + band.share * room.shape[1] * keys.n;
    keys.multiply({.a = {data(queries) + (query_of(matrix) * m + row) * keys.k, keys.k},
                   .c = scores,
                   .c_step = keys.n,
                   .m = band.rows,
                   .n = keys.n,
                   .finish = epilogue.finish(0)},
                  key_of(matrix), 0);
    epilogue.apply(band.row * keys.n, (band.row + band.rows) * keys.n, scores);
    routines.softmax(scores, scores, band.rows, keys.n);
    values.multiply({.a = {scores, keys.n},
                     .c = data(y) + band.row * values.n,
                     .c_step = values.n,
                     .m = band.rows,
                     .n = values.n},
                    value_of(matrix), 0);
  });
  return y;
}

}  // namespace

void add_attention_kernels(Kernels& kernels) { kernels[Attention::op().name] = attention; }

}  // namespace lockstep::cpu
