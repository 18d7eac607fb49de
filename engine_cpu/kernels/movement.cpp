#include "common/ops/movement.h"
#include "engine_cpu/kernels/take.h"
#include "engine_cpu/strided.h"

namespace lockstep::cpu {
namespace {

template <class Options>
Array stretched(Workspace& workspace, const Args& args) {
  const Array x = args[0];
  Dims strides = strides_of(x.shape);
  std::int64_t offset = 0;
  auto stride = strides.begin();
  for (const Stretch& stretch : stretches_of(x.shape, args.options<Options>())) {
    offset += stretch.first * *stride;
    *stride++ *= stretch.step;
  }
  return StridedReader(x, args.result.shape.dims(), strides, offset)
      .read_all(workspace, args.result.shape);
}

Array tile(Workspace& workspace, const Args& args) {
  const Array x = args[0];
  const Dims source_strides = strides_of(x.shape);
  Dims sizes;
  Dims strides;
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    sizes.insert(sizes.end(), {args.options<TileOptions>().reps[axis], x.shape[axis]});
    strides.insert(strides.end(), {0, source_strides[axis]});
  }
  return StridedReader(x, sizes, strides).read_all(workspace, args.result.shape);
}

Array concat(Workspace& workspace, const Args& args) {
  const AroundAxis around(args.result.shape, args.options<AxisOptions>().axis);
  const std::vector<Array> parts = args.all();
  Array result = workspace.allocate(args.result);
  auto* into = data<std::byte>(result);
  for (std::int64_t slab = 0; slab < around.outer; ++slab) {
    for (const Array& part : parts) {
      const std::int64_t bytes = part.shape[around.axis] * around.inner * size_of(part.dtype);
      into = std::copy_n(data<std::byte>(part) + slab * bytes, bytes, into);
    }
  }
  return result;
}

std::int64_t mirrored(std::int64_t position, std::int64_t size, PadMode mode) {
  if (mode == PadMode::constant) return position;
  const std::int64_t edge = std::clamp<std::int64_t>(position, 0, size - 1);
  if (mode == PadMode::edge || position == edge) return edge;
  const std::int64_t repeats_edge = mode == PadMode::symmetric ? (position < 0 ? -1 : 1) : 0;
  return 2 * edge - position + repeats_edge;
}

Array pad(Workspace& workspace, const Args& args) {
  const auto& options = args.options<PadOptions>();
  Array x = args[0];
  for (int axis = x.shape.rank(); axis-- > 0;) {
    const AroundAxis around(x.shape, axis);
    const std::int64_t padded = args.result.shape[axis];
    if (padded == around.length) continue;
    x = take(workspace, x, around, padded, x.shape.with(axis, padded), options.value,
             [&](std::int64_t i) {
               return mirrored(i - options.paddings[axis][0], around.length, options.mode);
             });
  }
  return x;
}

}  // namespace

void add_movement_kernels(Kernels& kernels) {
  kernels["reshape"] = [](Workspace&, const Args& args) { return args[0].as(args.result.shape); };
  kernels["transpose"] = [](Workspace& workspace, const Args& args) {
    const auto& perm = args.options<TransposeOptions>().perm;
    return transpose(workspace, args[0], resolve_permutation(perm, args.result.shape.rank()));
  };
  kernels["broadcast_to"] = [](Workspace& workspace, const Args& args) {
    return StridedReader::broadcasting(args[0], args.result.shape)
        .read_all(workspace, args.result.shape);
  };
  kernels["slice"] = stretched<SliceOptions>;
  kernels["reverse"] = stretched<ReverseOptions>;
  kernels["tile"] = tile;
  kernels["concat"] = concat;
  kernels["pad"] = pad;
}

}  // namespace lockstep::cpu
