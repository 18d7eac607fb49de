#include "fuzz/ops/families/families.h"
#include "fuzz/ops/sliding.h"
#include "fuzz/ops/windows.h"

namespace lockstep::fuzz {
namespace {

/// The taps of one window that lie inside the image.
struct Taps {
  /// Without `x`, every value is 0.
  Taps(const Sliding& sliding, const Pixel& output, const Operand* x) {
    sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
      const std::optional<Pixel> pixel = sliding.source(output, i, j);
      if (!pixel) return;
      const Allowed value = x == nullptr ? 0 : (*x)(sliding.order.index(*pixel));
      if (count++ == 0 || outranks(value.value, largest.value)) position = i * sliding.taps[1] + j;
      are_exact &= value.is_exact();
      largest = mapped(largest, value, larger);
      smallest = mapped(smallest, value, smaller);
      sum.add(value);
    });
  }

  double divisor(const auto& options) const {
    return static_cast<double>(options.count_padding ? options.window[0] * options.window[1]
                                                     : count);
  }

  std::int64_t count = 0;
  std::int64_t position = -1;
  /// If not, the position is not known.
  bool are_exact = true;
  Allowed largest = -infinity;
  Allowed smallest = infinity;
  Sum sum;
};

/// Fills in every member of `options` that a pool of its kind has.
Window draw_pool(Draw& draw, auto& options) {
  const Image image = draw_image(draw);
  options.window = draw_window(draw, image, options);
  if constexpr (requires { options.count_padding; }) options.count_padding = draw.coin();
  return {image.shape(), options.window, options};
}

template <class Options>
Proposal propose_pool(Draw& draw) {
  Options options;
  const Window window = draw_pool(draw, options);
  return {{TensorSpec{window.image.shape()}}, options};
}

/// A gradient has one `More`, for the look at each window.
template <class Options, int More = 0>
std::int64_t window_taps(const OperandSpecs& /*operands*/, const Options& options) {
  return options.window[0] * options.window[1] + More;
}

template <class Options>
OpEntry pool(const char* bound, auto result_of, DType dtype = DType::float32) {
  const auto reference = [=](const Operands& in, const Options& options) -> Expected {
    const Sliding sliding(in[0].sizes, options.window, options);
    return {sliding.output_sizes(sliding.image.c), dtype, [=, &in](const Index& at) -> Allowed {
              return result_of(Taps(sliding, sliding.order.pixel(at), &in[0]), options, in.summing);
            }};
  };
  return {bound, reference, propose_pool<Options>, window_taps<Options>};
}

/// `share(gradient, taps, position)` is what a window gives to its tap at that position.
Expected gradient(const Index& sizes, const auto& options, const Operands& in, const Operand* x,
                  auto share) {
  const Sliding sliding(sizes, options.window, options);
  return {sizes, DType::float32,
          [=, &in, &dy = in[0], known = std::map<std::int64_t, Taps>()](const Index& at) mutable {
            Sum total;
            sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
              const std::optional<Pixel> output = sliding.reader(sliding.order.pixel(at), i, j);
              if (!output) return;
              const std::int64_t flat = flat_index(sliding.order.index(*output), dy.sizes);
              const Taps& taps = known.try_emplace(flat, sliding, *output, x).first->second;
              total.add(share(dy[flat], taps, i * sliding.taps[1] + j));
            });
            return total.total(in.summing);
          }};
}

Expected max_pool_backprop(const Operands& in, const PoolOptions& options) {
  return gradient(in[1].sizes, options, in, &in[1],
                  [](const Allowed& dy, const Taps& taps, std::int64_t position) {
                    Allowed share = position == taps.position ? dy : 0;
                    if (!taps.are_exact) share.include(position == taps.position ? 0 : dy);
                    return share;
                  });
}

Expected avg_pool_backprop(const Operands& in, const AvgPoolBackpropOptions& options) {
  return gradient({options.input_shape.begin(), options.input_shape.end()}, options, in, nullptr,
                  [=](const Allowed& dy, const Taps& taps, std::int64_t) {
                    return dy / Allowed(taps.divisor(options)).rounded();
                  });
}

Proposal propose_max_pool_backprop(Draw& draw) {
  PoolOptions options;
  const Window window = draw_pool(draw, options);
  return {{TensorSpec{window.output().shape()}, TensorSpec{window.image.shape()}}, options};
}

Proposal propose_avg_pool_backprop(Draw& draw) {
  AvgPoolBackpropOptions options;
  const Window window = draw_pool(draw, options);
  options.input_shape = window.image.shape().dims();
  return {{TensorSpec{window.output().shape()}}, options};
}

}  // namespace

void add_pooling_entries(OpEntries& entries) {
  entries["max_pool"] =
      pool<PoolOptions>(exact, [](const Taps& taps, const auto&...) { return taps.largest; });
  entries["min_pool"] =
      pool<PoolOptions>(exact, [](const Taps& taps, const auto&...) { return taps.smallest; });
  entries["avg_pool"] = pool<AvgPoolOptions>(
      "a sum, then a division", [](const Taps& taps, const auto& options, const Summing& summing) {
        return taps.count == 0 ? 0 : taps.sum.mean(taps.divisor(options), summing);
      });
  entries["max_pool_positions"] = pool<PoolOptions>(
      exact,
      [](const Taps& taps, const auto&...) { return wrapped(taps.position, taps.are_exact); },
      DType::int32);
  entries["max_pool_backprop"] = {a_sum, max_pool_backprop, propose_max_pool_backprop,
                                  window_taps<PoolOptions, 1>};
  entries["avg_pool_backprop"] = {"a sum of divisions", avg_pool_backprop,
                                  propose_avg_pool_backprop,
                                  window_taps<AvgPoolBackpropOptions, 1>};
  for (const char* op : {"avg_pool", "max_pool_backprop", "avg_pool_backprop"}) {
    entries[op].summands = Summands::elements;
    entries[op].revision = 2;
  }
}

}  // namespace lockstep::fuzz
