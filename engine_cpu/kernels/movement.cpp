#include "common/ops/movement.h"

#include <numeric>

#include "engine_cpu/kernels/take.h"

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
  const std::int64_t slab_bytes = around.length * around.inner * size_of(result.dtype);
  const auto widths = collect<std::int64_t>(parts, [&](const Array& part) {
    return part.shape[around.axis] * around.inner * size_of(part.dtype);
  });
  workspace.in_parallel(
      around.outer * std::ssize(parts), slab_bytes / 4 / std::ssize(parts) + 4, [=](Share share) {
        auto [slab, part] = std::div(share.first, std::ssize(parts));
        std::byte* into = data<std::byte>(result) + slab * slab_bytes +
                          std::reduce(widths.begin(), widths.begin() + part);
        for (std::int64_t left = share.size(); left > 0; --left) {
          into =
              std::copy_n(data<std::byte>(parts[part]) + slab * widths[part], widths[part], into);
          if (++part == std::ssize(parts)) std::tie(slab, part) = std::pair{slab + 1, 0};
        }
      });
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
             [around, before = options.paddings[axis][0], mode = options.mode](std::int64_t i) {
               return mirrored(i - before, around.length, mode);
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
