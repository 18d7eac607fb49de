#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/strided.h"

namespace lockstep::cpu {

Array transpose(Workspace& workspace, const Array& x, const Dims& permutation) {
  const Shape shape = permuted(x.shape, permutation);
  const Dims source_strides = strides_of(x.shape);
  Dims strides;
  for (const std::int64_t axis : permutation) strides.push_back(source_strides[axis]);
  return StridedReader(x, shape.dims(), strides).read_all(workspace, shape);
}

void add_movement_kernels(Kernels& kernels) {
  kernels["reshape"] = [](Workspace&, const Args& args) { return args[0].as(args.result.shape); };
  kernels["transpose"] = [](Workspace& workspace, const Args& args) {
    const auto& perm = args.options<TransposeOptions>().perm;
    return transpose(workspace, args[0], resolve_permutation(perm, args.result.shape.rank()));
  };
}

}  // namespace lockstep::cpu
