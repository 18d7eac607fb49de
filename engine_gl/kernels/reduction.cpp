#include "engine_gl/planning/reduction.h"

#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

struct Reducer {
  /// A GLSL expression of x and y.
  std::string_view combine;
  double identity;
};

constexpr Reducer add{"x + y", 0};

Packed reduce(Workspace& workspace, Packed x, AxisSet axes, const Reducer& reducer, Role role) {
  const TensorSpec result{reduced(x.shape, axes, true), x.dtype};
  if (!x.storage) return fill(workspace, result, reducer.identity, role);

  const std::int64_t window = workspace.settings().reduce_window;
  const ReducePlan plan = plan_reduction(x.shape, axes, window);
  if (plan.passes.empty()) {
    const bool as_is = is_half(x) || !workspace.wants_half(x.dtype, role);
    return as_is ? x : Elementwise(workspace, "x", {x}).map(x.dtype, role);
  }

  workspace.paths().took(plan.passes.size() == 1 ? Path::reduce_single : Path::reduce_passes);
  for (const ReducePass& pass : plan.passes) {
    const bool last = &pass == &plan.passes.back();
    const auto& real = pass.real_lanes;
    // Between passes every lane counts, so the shape has no padding for poison to spoil.
    const TensorSpec partial{{pass.result_texels, 2, 2}, x.dtype};
    x = Launch(workspace, "reduce")
            .define("COMBINE", reducer.combine)
            .input("x", x)
            .uniform("u_identity", lane_bits(reducer.identity, x.dtype, false))
            .uniform("u_length", pass.length)
            .uniform("u_inner", pass.inner)
            .uniform("u_window", window)
            .uniform("u_real_lanes", real[0], real[1], real[2], real[3])
            .uniform("u_fold", last && plan.fold_rows, last && plan.fold_columns)
            .run(last ? result : partial, last ? role : Role::temporary,
                 std::min(window, pass.length));
  }
  return x;
}

auto reduction(const Reducer& reducer) {
  return [=](Workspace& workspace, const Args& args) {
    const AxisSet axes = resolve_axes(args.options<ReduceOptions>().axes, args[0].shape.rank());
    return reshape(workspace, reduce(workspace, args[0], axes, reducer, Role::result),
                   args.result.shape);
  };
}

}  // namespace

Packed sum(Workspace& workspace, const Packed& x, AxisSet axes, Role role) {
  return reduce(workspace, x, axes, add, role);
}

void add_reduction_kernels(Kernels& kernels) { kernels["sum"] = reduction(add); }

}  // namespace lockstep::gl
