#include "fuzz/reference/families.h"
#include "fuzz/reference/sliding.h"

namespace lockstep::fuzz {
namespace {

/// One element's products, and the channel that a bias or slope of rank 1 is read at.
struct Products {
  Sum total;
  std::optional<std::int64_t> channel;
};

/// Adds the bias, which is one more term of the sum, and applies the activation.
Expected fused(const Index& sizes, const Operands& in, const auto& options,
               const std::function<Products(const Index&)>& products_at) {
  const double alpha = options.alpha.value_or(options.activation == Activation::elu ? 1.0 : 0.2);
  const auto with_sum_off_by = [=, &in, activation = options.activation](const Index& at,
                                                                         double error) {
    Products products = products_at(at);
    const auto element = [&](const Operand& operand) {
      return operand.broadcast(products.channel && operand.rank() == 1 ? Index{*products.channel}
                                                                       : at);
    };
    if (const Operand* bias = in.optional(2)) products.total.add(element(*bias));
    const Allowed sum = products.total.total();
    return activated(error > 0 ? sum.widened(0, error) : sum, activation,
                     activation == Activation::prelu ? element(in[3]) : as_float32(alpha));
  };
  return {sizes, DType::float32, [=](const Index& at) { return with_sum_off_by(at, 0); },
          with_sum_off_by};
}

Expected matmul(const Operands& in, const MatmulOptions& options) {
  const Operand& a = in[0];
  const Operand& b = in[1];
  const auto batch_of = [](const Operand& x) { return x.sizes.part(0, std::max(x.rank() - 2, 0)); };
  const Index batch = broadcast_sizes(batch_of(a), batch_of(b));
  Index sizes = batch;
  if (a.rank() > 1) sizes.push(a.sizes[options.transpose_a ? -1 : -2]);
  if (b.rank() > 1) sizes.push(b.sizes[options.transpose_b ? -2 : -1]);
  const int a_inner = a.rank() > 1 && options.transpose_a ? -2 : -1;
  const int b_inner = b.rank() > 1 && !options.transpose_b ? -2 : -1;

  return fused(sizes, in, options, [=, &a, &b](const Index& at) {
    // Both matrix coordinates start as the row, or the column; k then replaces one.
    const std::int64_t row = a.rank() > 1 ? at[batch.rank()] : 0;
    const std::int64_t column = b.rank() > 1 ? at[-1] : 0;
    Index left = at.part(0, batch.rank()).followed_by({row, row});
    Index right = at.part(0, batch.rank()).followed_by({column, column});
    Sum total;
    for (std::int64_t k = 0; k < a.sizes[a_inner]; ++k) {
      left[a_inner] = right[b_inner] = k;
      total.add(a.broadcast(left) * b.broadcast(right));
    }
    return Products{total, std::nullopt};
  });
}

/// A tap in the border is zero, which an engine may skip, or multiply by an infinity.
void add_tap(Sum& total, const Operand& x, const Sliding& sliding,
             const std::optional<Pixel>& pixel, double weight) {
  if (pixel) {
    total.add(x.at(sliding.order.index(*pixel)) * weight);
  } else if (!std::isfinite(weight)) {
    total.allow_nan();
  }
}

Expected conv2d(const Operands& in, const Conv2dOptions& options) {
  const Operand& w = in[1];
  const Sliding sliding(in[0].sizes, {w.sizes[0], w.sizes[1]}, options);
  return fused(sliding.output_sizes(w.sizes[3]), in, options, [=, &in, &w](const Index& at) {
    const Pixel out = sliding.order.pixel(at);
    const std::int64_t group = out.c / (w.sizes[3] / options.groups);
    Sum total;
    sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
      for (std::int64_t c = 0; c < w.sizes[2]; ++c) {
        const Pixel reader{out.n, out.h, out.w, group * w.sizes[2] + c};
        add_tap(total, in[0], sliding, sliding.source(reader, i, j), w.at({i, j, c, out.c}));
      }
    });
    return Products{total, out.c};
  });
}

Expected depthwise_conv2d(const Operands& in, const DepthwiseOptions& options) {
  const Operand& w = in[1];
  const Sliding sliding(in[0].sizes, {w.sizes[0], w.sizes[1]}, options);
  return fused(sliding.output_sizes(w.sizes[2] * w.sizes[3]), in, options,
               [=, &in, &w](const Index& at) {
                 const Pixel out = sliding.order.pixel(at);
                 const std::int64_t c = out.c / w.sizes[3];
                 Sum total;
                 sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
                   add_tap(total, in[0], sliding, sliding.source({out.n, out.h, out.w, c}, i, j),
                           w.at({i, j, c, out.c % w.sizes[3]}));
                 });
                 return Products{total, out.c};
               });
}

Expected conv2d_transpose(const Operands& in, const Conv2dTransposeOptions& options) {
  const Operand& w = in[1];
  const Index sizes(options.output_shape.begin(), options.output_shape.end());
  const Sliding sliding(sizes, {w.sizes[0], w.sizes[1]}, options);
  return {sizes, DType::float32, [=, &in, &w](const Index& at) {
            const Pixel pixel = sliding.order.pixel(at);
            Sum total;
            sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
              for (std::int64_t o = 0; o < w.sizes[3]; ++o) {
                add_tap(total, in[0], sliding, sliding.reader({pixel.n, pixel.h, pixel.w, o}, i, j),
                        w.at({i, j, pixel.c, o}));
              }
            });
            return total.total();
          }};
}

Expected conv2d_backprop_filter(const Operands& in, const BackpropFilterOptions& options) {
  const Index sizes(options.filter_shape.begin(), options.filter_shape.end());
  const Sliding sliding(in[0].sizes, {sizes[0], sizes[1]}, options);
  const Pixel outputs = sliding.order.pixel(in[1].sizes, 1);
  return {sizes, DType::float32, [=, &in](const Index& at) {
            Sum total;
            for_each_index({outputs.n, outputs.h, outputs.w}, [&](const Index& out) {
              add_tap(total, in[0], sliding,
                      sliding.source({out[0], out[1], out[2], at[2]}, at[0], at[1]),
                      in[1].at(sliding.order.index({out[0], out[1], out[2], at[3]})));
            });
            return total.total();
          }};
}

}  // namespace

void add_product_references(References& references) {
  const std::string fused_bound = "a sum, then the activation's";
  references["matmul"] = define_reference<MatmulOptions>(fused_bound, matmul);
  references["conv2d"] = define_reference<Conv2dOptions>(fused_bound, conv2d);
  references["depthwise_conv2d"] =
      define_reference<DepthwiseOptions>(fused_bound, depthwise_conv2d);
  references["conv2d_transpose"] =
      define_reference<Conv2dTransposeOptions>(a_sum, conv2d_transpose);
  references["conv2d_backprop_filter"] =
      define_reference<BackpropFilterOptions>(a_sum, conv2d_backprop_filter);
}

}  // namespace lockstep::fuzz
