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
constexpr Reducer times{"x * y", 1};
constexpr Reducer either{"x || y", 0};
constexpr Reducer both{"x && y", 1};

Reducer least(DType dtype) {
  return {"minimum(x, y)",
          dtype == DType::int32 ? INT32_MAX : std::numeric_limits<double>::infinity()};
}
Reducer greatest(DType dtype) { return {"maximum(x, y)", -1 - least(dtype).identity}; }

Packed reduce(Workspace& workspace, Packed x, AxisSet axes, const Reducer& reducer, Role role) {
  const TensorSpec result{reduced(x.shape, axes, true), x.dtype};
  if (!x.storage) return fill(workspace, result, reducer.identity, role);

  const std::int64_t window = workspace.settings().reduce_window;
  const ReducePlan plan = plan_reduction(x.shape, axes, window);
  if (plan.passes.empty()) return role == Role::result ? as_result(workspace, x) : x;

  workspace.paths().took(plan.passes.size() == 1 ? Path("reduce.single") : Path("reduce.passes"));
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

using Reduce = std::function<Packed(Workspace&, const Packed&, AxisSet, Role)>;

auto reduction(const Reduce& run) {
  return [=](Workspace& workspace, const Args& args) {
    const AxisSet axes = resolve_axes(args.options<ReduceOptions>().axes, args[0].shape.rank());
    return reshape(workspace, run(workspace, args[0], axes, Role::result), args.result.shape);
  };
}

Reduce by(const Reducer& reducer) {
  return [=](Workspace& workspace, const Packed& x, AxisSet axes, Role role) {
    return reduce(workspace, x, axes, reducer, role);
  };
}

Packed min(Workspace& workspace, const Packed& x, AxisSet axes, Role role) {
  return reduce(workspace, x, axes, least(x.dtype), role);
}

/// The extreme first, then the least coordinate at which it stands.
auto position(const Reduce& extreme) {
  return [=](Workspace& workspace, const Args& args) {
    const Packed x = args[0];
    const int axis = resolve_axis(args.options<ArgOptions>().axis, x.shape.rank());
    const AxisSet axes = one_axis(axis, x.shape.rank());
    const Packed candidates = axis_launch(workspace, "candidates", axis, x.shape.rank())
                                  .input("x", x)
                                  .input("extreme", extreme(workspace, x, axes, Role::temporary))
                                  .run({x.shape, DType::int32}, Role::temporary);
    return reshape(workspace, min(workspace, candidates, axes, Role::result), args.result.shape);
  };
}

/// After each pass, every element holds the sum of `radix` times as many before it.
Packed cumsum(Workspace& workspace, const Args& args) {
  const auto& options = args.options<CumsumOptions>();
  Packed x = args[0];
  const AroundAxis around(x.shape, options.axis);
  const std::int64_t radix = workspace.settings().scan_radix();
  const std::int64_t back = options.reverse ? 1 : -1;
  workspace.paths().took(around.length > radix ? Path("scan.passes") : Path("scan.single"));
  for (std::int64_t spacing = 1; spacing == 1 || spacing < around.length; spacing *= radix) {
    const std::int64_t taps = std::min(radix, ceil_div(around.length, spacing));
    x = axis_launch(workspace, "scan", around.axis, x.shape.rank())
            .input("x", x)
            .uniform("u_length", around.length)
            .uniform("u_taps", taps)
            .uniform("u_start", options.exclusive && spacing == 1 ? back : 0)
            .uniform("u_spacing", back * spacing)
            .run(x.spec(), spacing * radix < around.length ? Role::temporary : Role::result, taps);
  }
  return x;
}

}  // namespace

Packed sum(Workspace& workspace, const Packed& x, AxisSet axes, Role role) {
  return reduce(workspace, x, axes, add, role);
}

Packed max(Workspace& workspace, const Packed& x, AxisSet axes, Role role) {
  return reduce(workspace, x, axes, greatest(x.dtype), role);
}

Packed mean(Workspace& workspace, const Packed& x, AxisSet axes, Role role) {
  return Elementwise(workspace, "x / u_first", {sum(workspace, x, axes, Role::temporary)})
      .with(static_cast<double>(reduced_count(x.shape, axes)))
      .map(DType::float32, role);
}

void add_reduction_kernels(Kernels& kernels) {
  kernels["sum"] = reduction(sum);
  kernels["prod"] = reduction(by(times));
  kernels["min"] = reduction(min);
  kernels["max"] = reduction(max);
  kernels["mean"] = reduction(mean);
  kernels["logsumexp"] = reduction(logsumexp);
  kernels["any"] = reduction(by(either));
  kernels["all"] = reduction(by(both));
  kernels["argmin"] = position(min);
  kernels["argmax"] = position(max);
  kernels["cumsum"] = cumsum;
}

}  // namespace lockstep::gl
