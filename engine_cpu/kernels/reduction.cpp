#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

template <class T>
struct Sum {
  using Element = T;
  static constexpr T identity = 0;
  static T fold(ConstVector<T> row) { return row.sum(); }
  static void combine(Vector<T> total, ConstVector<T> row) { total += row; }
};

/// Reduces the middle axis of [outer, length, inner].
template <class Reducer, class T = typename Reducer::Element>
void reduce_middle(const T* x, T* result, std::int64_t outer, std::int64_t length,
                   std::int64_t inner) {
  for (std::int64_t slab = 0; slab < outer; ++slab, x += length * inner) {
    if (inner == 1 && length > 0) {
      result[slab] = Reducer::fold({x, length});
      continue;
    }
    Vector<T> total(result + slab * inner, inner);
    total.setConstant(Reducer::identity);
    for (std::int64_t i = 0; i < length; ++i) Reducer::combine(total, {x + i * inner, inner});
  }
}

/// Reduces one run of neighbouring axes at a time, and leaves 1s in their places.
template <class Reducer, class T = typename Reducer::Element>
Array reduce(Workspace& workspace, Array x, AxisSet axes) {
  const int rank = x.shape.rank();
  for (int last = rank; last > 0; --last) {
    if (!axes[last - 1]) continue;
    int first = last;
    Shape shape = x.shape;
    while (first > 0 && axes[first - 1]) shape = shape.with(--first, 1);

    const Array result = workspace.allocate({shape, x.dtype});
    const std::int64_t inner = shape.elements(last, rank);
    workspace.paths.took(inner == 1 ? Path::reduce_rows : Path::reduce_columns);
    reduce_middle<Reducer>(data<T>(x), data<T>(result), shape.elements(0, first),
                           x.shape.elements(first, last), inner);
    x = result;
    last = first + 1;
  }
  return x;
}

template <class OnFloats, class OnOthers>
Array reduction(Workspace& workspace, const Args& args) {
  const Array x = args[0];
  const AxisSet axes = resolve_axes(args.options<ReduceOptions>().axes, x.shape.rank());
  const auto run = x.dtype == DType::float32 ? reduce<OnFloats> : reduce<OnOthers>;
  return run(workspace, x, axes).as(args.result.shape);
}

}  // namespace

void add_reduction_kernels(Kernels& kernels) {
  kernels["sum"] = reduction<Sum<float>, Sum<Wrapping>>;
}

}  // namespace lockstep::cpu
