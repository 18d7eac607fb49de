#include "common/base/numeric.h"
#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

/// A chain of floats that is written as an expression of its operands.
class Formula {
 public:
  using Term = Chain::Source;

  Term operator()(const Array& x) {
    shape_ = broadcast(x.shape, shape_);
    operands_.push_back(x);
    return Term::operand(static_cast<int>(operands_.size()) - 1);
  }
  Term operator()(std::string_view op, std::vector<Term> terms) {
    return chain_.add(op, std::move(terms));
  }
  /// The last term that was made.
  Array result(Workspace& workspace) const { return map(workspace, chain_, operands_, {shape_}); }

 private:
  Chain chain_;
  std::vector<Array> operands_;
  Shape shape_;
};

Array applied(Workspace& workspace, std::string_view op, const std::vector<Array>& operands) {
  Formula f;
  f(op, collect<Formula::Term>(operands, std::ref(f)));
  return f.result(workspace);
}

/// exp(x - peak), which cannot overflow.
Array shifted_exp(Workspace& workspace, const Array& x, const Array& peak) {
  Formula f;
  f("exp", {f("sub", {f(x), f(peak)})});
  return f.result(workspace);
}

AxisSet softmax_axis(const Args& args) {
  return one_axis(args.options<SoftmaxOptions>().axis, args.result.shape.rank());
}

Array softmax(Workspace& workspace, const Args& args) {
  const Array x = args[0];
  const AroundAxis around(x.shape, args.options<SoftmaxOptions>().axis);
  if (around.inner > 1) {
    const AxisSet axis = softmax_axis(args);
    const Array terms = shifted_exp(workspace, x, max(workspace, x, axis));
    return applied(workspace, "div", {terms, sum(workspace, terms, axis)});
  }
  workspace.paths.took("softmax.rows");
  const std::int64_t length = around.length;
  Array y = workspace.allocate(args.result);
  workspace.in_parallel(around.outer, 4 * std::max(length, 2 * widest_packet),
                        [=, &routines = workspace.routines](Share rows) {
                          routines.softmax(data(x) + rows.first * length,
                                           data(y) + rows.first * length, rows.size(), length);
                        });
  return y;
}

Array log_softmax(Workspace& workspace, const Args& args) {
  const AxisSet axis = softmax_axis(args);
  const Array peak = max(workspace, args[0], axis);
  const Array totals = sum(workspace, shifted_exp(workspace, args[0], peak), axis);
  Formula f;
  f("sub", {f("sub", {f(args[0]), f(peak)}), f(applied(workspace, "log", {totals}))});
  return f.result(workspace);
}

/// The scale and the offset are the operands from `first_optional` on.
Array normalise(Workspace& workspace, const Args& args, const Array& centre, const Array& variance,
                double epsilon, int first_optional) {
  Formula factor;
  factor("rsqrt", {factor("add", {factor(variance), Formula::Term::constant(to_float(epsilon))})});
  Formula f;
  Formula::Term y = f("mul", {f("sub", {f(args[0]), f(centre)}), f(factor.result(workspace))});
  if (const auto scale = args.optional(first_optional)) y = f("mul", {y, f(*scale)});
  if (const auto offset = args.optional(first_optional + 1)) f("add", {y, f(*offset)});
  return f.result(workspace);
}

Array batch_norm(Workspace& workspace, const Args& args) {
  return normalise(workspace, args, args[1], args[2], args.options<BatchNormOptions>().epsilon, 3);
}

Array layer_norm(Workspace& workspace, const Args& args) {
  const auto& options = args.options<LayerNormOptions>();
  const AxisSet axes = axes_from(options.axis, args.result.shape.rank());
  const Array centre = mean(workspace, args[0], axes);
  const Array variance =
      mean(workspace, applied(workspace, "squared_difference", {args[0], centre}), axes);
  return normalise(workspace, args, centre, variance, options.epsilon, 1);
}

}  // namespace

Array logsumexp(Workspace& workspace, const Array& x, AxisSet axes) {
  const Array peak = max(workspace, x, axes);
  Array y = sum(workspace, shifted_exp(workspace, x, peak), axes);
  const Array totals = std::exchange(y, workspace.allocate(peak.spec()));
  workspace.run([=] {
    std::transform(
        data(peak), data(peak) + peak.shape.elements(), data(totals), data(y),
        [](float top, float total) { return std::isfinite(top) ? top + std::log(total) : top; });
  });
  return y;
}

void add_normalisation_kernels(Kernels& kernels) {
  kernels["softmax"] = softmax;
  kernels["log_softmax"] = log_softmax;
  kernels["batch_norm"] = batch_norm;
  kernels["layer_norm"] = layer_norm;
}

}  // namespace lockstep::cpu
