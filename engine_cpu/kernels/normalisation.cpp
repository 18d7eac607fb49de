#include <numeric>

#include "common/base/numeric.h"
#include "common/ops/composites.h"
#include "engine_cpu/kernels/epilogue.h"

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

Array batch_norm(Workspace& workspace, const Args& args) {
  const auto epsilon = Formula::Term::constant(to_float(args.options<BatchNormOptions>().epsilon));
  Formula factor;
  factor("rsqrt", {factor("add", {factor(args[2]), epsilon})});
  Formula f;
  Formula::Term y = f("mul", {f("sub", {f(args[0]), f(args[1])}), f(factor.result(workspace))});
  if (const auto scale = args.optional(3)) y = f("mul", {y, f(*scale)});
  if (const auto offset = args.optional(4)) f("add", {y, f(*offset)});
  return f.result(workspace);
}

/// A few rows at a time, which then get their scale, their offset and any chain in the cache.
Array layer_norm(Workspace& workspace, const Args& args) {
  const auto& options = args.options<LayerNormOptions>();
  const Array x = args[0];
  const std::int64_t length = reduced_count(x.shape, axes_from(options.axis, x.shape.rank()));
  const std::int64_t together = ceil_div(workspace.options.band_elements, 4 * length);
  Array y = workspace.allocate(args.result);
  const Epilogue epilogue(
      workspace, Sequel().then("mul", args.optional(1)).then("add", args.optional(2)).then(args), y,
      0);
  workspace.in_parallel(
      y.shape.elements() / length, (4 + epilogue.cost()) * std::max(length, 2 * widest_packet),
      [=, &routines = workspace.routines, epsilon = to_float(options.epsilon)](Share share) {
        for (std::int64_t row = share.first; row < share.end; row += together) {
          const std::int64_t rows = std::min(together, share.end - row);
          routines.standardise(data(x) + row * length, data(y) + row * length, rows, length,
                               epsilon);
          epilogue.apply(row * length, (row + rows) * length);
        }
      });
  return y;
}

/// Each thread sums the pixels that it has just computed, so no pixel moves between their caches.
Array group_mean(Workspace& workspace, const Args& args) {
  workspace.paths.took("reduce.groups");
  const Array x = args[0];
  const std::int64_t images = x.shape[0];
  const std::int64_t channels = x.shape[-1];
  const std::int64_t pixels = x.shape.elements() / images / channels;
  const std::int64_t shares = workspace.shares_of(pixels, images * channels);
  const Array sums = workspace.scratch<double>(shares * images, channels);
  workspace.in_parallel(
      pixels, images * channels,
      [=, &routines = workspace.routines, centres = args.optional(1)](Share share) {
        for (std::int64_t image = 0; image < images; ++image) {
          routines.sum_columns({data(x) + (image * pixels + share.first) * channels, channels},
                               share.size(), channels,
                               centres ? data(*centres) + image * channels : nullptr,
                               data<double>(sums) + (share.number * images + image) * channels);
        }
      });
  Array means = workspace.allocate(args.result);
  workspace.run([=, width = channels / args.options<GroupMean>().groups] {
    for (std::int64_t first = 0; first < images * channels; first += width) {
      double total = 0;
      for (std::int64_t share = 0; share < shares; ++share) {
        const double* own = data<double>(sums) + share * images * channels + first;
        total = std::accumulate(own, own + width, total);
      }
      std::fill_n(data(means) + first, width,
                  to_float(total / static_cast<double>(pixels * width)));
    }
  });
  return means;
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
  kernels[GroupMean::op().name] = group_mean;
}

}  // namespace lockstep::cpu
