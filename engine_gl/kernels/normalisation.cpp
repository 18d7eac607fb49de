#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

Packed map(Workspace& workspace, std::string_view expression, const std::vector<Packed>& operands,
           Role role = Role::temporary) {
  return Elementwise(workspace, expression, operands).map(DType::float32, role);
}

/// The pieces of a softmax. No exponent is above zero, so nothing overflows.
struct Exponentials {
  Exponentials(Workspace& workspace, const Packed& x, AxisSet axes)
      : peak(max(workspace, x, axes, Role::temporary)),
        terms(map(workspace, "precise_exp(x - y)", {x, peak})),
        total(sum(workspace, terms, axes, Role::temporary)) {}

  Packed peak;
  Packed terms;
  Packed total;
};

AxisSet softmax_axis(const Args& args) {
  return one_axis(args.options<SoftmaxOptions>().axis, args.result.shape.rank());
}

Packed log_softmax(Workspace& workspace, const Args& args) {
  const Exponentials pieces(workspace, args[0], softmax_axis(args));
  return map(workspace, "pinned(x - y) - z",
             {args[0], pieces.peak, map(workspace, "precise_log(x)", {pieces.total})},
             Role::result);
}

/// The scale and the offset are the operands from `first_optional` on.
Packed normalise(Workspace& workspace, const Args& args, const Packed& centre,
                 const Packed& variance, double epsilon, int first_optional) {
  const Packed factor = Elementwise(workspace, "precise_rsqrt(x + u_first)", {variance})
                            .with(epsilon)
                            .map(DType::float32, Role::temporary);
  const std::optional<Packed> scale = args.optional(first_optional);
  const std::optional<Packed> offset = args.optional(first_optional + 1);
  Launch launch(workspace, "normalise");
  Epilogue after;
  after.follow(args);
  if (after.chain != nullptr)
    bind_chain(launch, *after.chain, after.chain_operands(), args.result.shape, true);
  return launch.input("x", args[0])
      .input("centre", centre)
      .input("factor", factor)
      .input("scale", scale)
      .input("offset", offset)
      .uniform("u_given", scale.has_value(), offset.has_value())
      .run(args.result, Role::result);
}

Packed batch_norm(Workspace& workspace, const Args& args) {
  return normalise(workspace, args, args[1], args[2], args.options<BatchNormOptions>().epsilon, 3);
}

/// The mean, and the variance about it, since E[x^2] - E[x]^2 cancels.
std::array<Packed, 2> moments(Workspace& workspace, const Packed& x, AxisSet axes) {
  const Packed rough = mean(workspace, x, axes, Role::temporary);
  const auto mean_of = [&](std::string_view expression) {
    const Packed total =
        sum(workspace, map(workspace, expression, {x, rough}), axes, Role::temporary);
    return Elementwise(workspace, "x / u_first", {total})
        .with(static_cast<double>(reduced_count(x.shape, axes)))
        .map(DType::float32, Role::temporary);
  };
  // Where a row is nearly constant, the rounding of its mean is as large as its spread. The
  // distances are exact there, and their own mean is that rounding: Björck's correction.
  Packed variance = mean_of("square(x - y)");
  const Packed rounding = mean_of("x - y");
  const auto where_flat = [&](const char* choice) {
    return map(workspace, std::string("is_less(256.0 * sqrt(y), abs(x)) ? ") + choice,
               {rough, variance, rounding});
  };
  variance = where_flat("max(y - z * z, 0.0) : y");
  return {where_flat("x + z : x"), variance};
}

Packed layer_norm(Workspace& workspace, const Args& args) {
  const auto& options = args.options<LayerNormOptions>();
  const auto [centre, variance] =
      moments(workspace, args[0], axes_from(options.axis, args.result.shape.rank()));
  return normalise(workspace, args, centre, variance, options.epsilon, 1);
}

}  // namespace

Packed softmax(Workspace& workspace, const Packed& x, AxisSet axis) {
  const Exponentials pieces(workspace, x, axis);
  return map(workspace, "x / y", {pieces.terms, pieces.total}, Role::result);
}

Packed logsumexp(Workspace& workspace, const Packed& x, AxisSet axes, Role role) {
  const Exponentials pieces(workspace, x, axes);
  return map(workspace, "is_finite(x) ? x + precise_log(y) : x", {pieces.peak, pieces.total}, role);
}

void add_normalisation_kernels(Kernels& kernels) {
  kernels["softmax"] = [](Workspace& workspace, const Args& args) {
    return softmax(workspace, args[0], softmax_axis(args));
  };
  kernels["log_softmax"] = log_softmax;
  kernels["batch_norm"] = batch_norm;
  kernels["layer_norm"] = layer_norm;
}

}  // namespace lockstep::gl
