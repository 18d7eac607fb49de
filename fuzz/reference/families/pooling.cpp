#include "fuzz/reference/families/families.h"
#include "fuzz/reference/sliding.h"
#include "fuzz/reference/windows.h"

namespace lockstep::fuzz {
namespace {

/// Calls `visit(position, pixel)` for each tap of one window that lies inside the image.
void for_each_inside(const Sliding& sliding, const Pixel& output, auto visit) {
  sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
    if (const std::optional<Pixel> pixel = sliding.source(output, i, j))
      visit(i * sliding.taps[1] + j, *pixel);
  });
}

/// One window of an image.
struct Taps {
  void for_each(auto visit) const {
    for_each_inside(sliding, output, [&](std::int64_t position, const Pixel& pixel) {
      visit(position, x[sliding.place_of(pixel)]);
    });
  }

  Allowed folded(double start, double (*combine)(double, double)) const {
    Allowed result = start;
    for_each([&](std::int64_t, const Allowed& value) { result = mapped(result, value, combine); });
    return result;
  }

  /// The position of the first maximum, or -1; and whether that is certain.
  std::pair<std::int64_t, bool> first_maximum() const {
    std::pair<std::int64_t, bool> found{-1, true};
    double best = 0;
    for_each([&](std::int64_t position, const Allowed& value) {
      if (found.first < 0 || outranks(value.value, best))
        std::tie(found.first, best) = std::pair{position, value.value};
      found.second &= value.is_exact();
    });
    return found;
  }

  const Sliding& sliding;
  Pixel output;
  const Operand& x;
};

/// What an average is divided by, or 0 for a window with no tap inside.
double divisor_of(const Sliding& sliding, const Pixel& output, bool count_padding) {
  std::int64_t inside = 0;
  for_each_inside(sliding, output, [&](std::int64_t, const Pixel&) { ++inside; });
  return static_cast<double>(count_padding && inside > 0 ? sliding.taps[0] * sliding.taps[1]
                                                         : inside);
}

Allowed average(const Taps& taps, const AvgPoolOptions& options, const Summing& summing) {
  Sum sum;
  taps.for_each([&](std::int64_t, const Allowed& value) { sum.add(value); });
  const double divisor = divisor_of(taps.sliding, taps.output, options.count_padding);
  return divisor == 0 ? 0 : sum.mean(divisor, summing);
}

/// Fills in every member of `options` that a pool of its kind has.
Window draw_pool(ShapeRng& draw, auto& options) {
  const Image image = draw_image(draw);
  options.window = draw_window(draw, image, options);
  if constexpr (requires { options.count_padding; }) options.count_padding = draw.coin();
  return {image.shape(), options.window, options};
}

template <class Options>
Proposal propose_pool(ShapeRng& draw) {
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
              return result_of(Taps{sliding, sliding.order.pixel(at), in[0]}, options, in.summing);
            }};
  };
  return {bound, reference, propose_pool<Options>, window_taps<Options>};
}

/// `look_at(sliding, output)` sees each window once, and `share(gradient, seen, position)` is what
/// that window gives to its tap at that position.
Expected gradient(const Index& sizes, const auto& options, const Operands& in, auto look_at,
                  auto share) {
  const Sliding sliding(sizes, options.window, options);
  const Operand& dy = in[0];
  std::vector<decltype(look_at(sliding, Pixel()))> windows;
  for_each_index(dy.sizes, [&](const Index& at) {
    windows.push_back(look_at(sliding, sliding.order.pixel(at)));
  });
  return {sizes, DType::float32, [=, &in, &dy, windows = std::move(windows)](const Index& at) {
            const Pixel pixel = sliding.order.pixel(at);
            const Pixel outputs = sliding.order.pixel(dy.sizes, 1);
            Sum total;
            sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
              const std::optional<Pixel> output = sliding.reader(pixel, i, j);
              if (!output) return;
              const std::int64_t flat = sliding.order.place_of(*output, outputs);
              total.add(share(dy[flat], windows[flat], i * sliding.taps[1] + j));
            });
            return total.total(in.summing);
          }};
}

Expected max_pool_backprop(const Operands& in, const PoolOptions& options) {
  return gradient(
      in[1].sizes, options, in,
      [&](const Sliding& sliding, const Pixel& output) {
        return Taps{sliding, output, in[1]}.first_maximum();
      },
      [](const Allowed& dy, const std::pair<std::int64_t, bool>& maximum, std::int64_t position) {
        Allowed share = position == maximum.first ? dy : 0;
        if (!maximum.second) share.include(position == maximum.first ? 0 : dy);
        return share;
      });
}

Expected avg_pool_backprop(const Operands& in, const AvgPoolBackpropOptions& options) {
  return gradient(
      {options.input_shape.begin(), options.input_shape.end()}, options, in,
      [&](const Sliding& sliding, const Pixel& output) {
        return divisor_of(sliding, output, options.count_padding);
      },
      [](const Allowed& dy, double divisor, std::int64_t) {
        return dy / Allowed(divisor).rounded();
      });
}

Proposal propose_max_pool_backprop(ShapeRng& draw) {
  PoolOptions options;
  const Window window = draw_pool(draw, options);
  return {{TensorSpec{window.output().shape()}, TensorSpec{window.image.shape()}}, options};
}

Proposal propose_avg_pool_backprop(ShapeRng& draw) {
  AvgPoolBackpropOptions options;
  const Window window = draw_pool(draw, options);
  options.input_shape = window.image.shape().dims();
  return {{TensorSpec{window.output().shape()}}, options};
}

}  // namespace

void add_pooling_entries(OpEntries& entries) {
  entries["max_pool"] = pool<PoolOptions>(
      exact, [](const Taps& taps, const auto&...) { return taps.folded(-infinity, larger); });
  entries["min_pool"] = pool<PoolOptions>(
      exact, [](const Taps& taps, const auto&...) { return taps.folded(infinity, smaller); });
  entries["avg_pool"] = pool<AvgPoolOptions>("a sum, then a division", average);
  entries["max_pool_positions"] = pool<PoolOptions>(
      exact,
      [](const Taps& taps, const auto&...) { return std::apply(wrapped, taps.first_maximum()); },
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
