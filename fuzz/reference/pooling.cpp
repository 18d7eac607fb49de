#include "fuzz/reference/families.h"
#include "fuzz/reference/sliding.h"

namespace lockstep::fuzz {
namespace {

/// The taps of one window that lie inside the image.
struct Taps {
  /// Without `x`, every value is 0.
  Taps(const Sliding& sliding, const Pixel& output, const Operand* x) {
    sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
      const std::optional<Pixel> pixel = sliding.source(output, i, j);
      if (!pixel) return;
      const double value = x == nullptr ? 0 : x->at(sliding.order.index(*pixel));
      if (count++ == 0 || outranks(value, largest)) position = i * sliding.taps[1] + j;
      largest = larger(largest, value);
      smallest = smaller(smallest, value);
      sum.add(value);
    });
  }

  double divisor(const auto& options) const {
    return static_cast<double>(options.count_padding ? options.window[0] * options.window[1]
                                                     : count);
  }

  std::int64_t count = 0;
  std::int64_t position = -1;
  double largest = -infinity;
  double smallest = infinity;
  Sum sum;
};

template <class Options>
Reference pool(const char* bound, auto result_of, DType dtype = DType::float32) {
  return define_reference<Options>(
      bound, [=](const Operands& in, const Options& options) -> Expected {
        const Sliding sliding(in[0].sizes, options.window, options);
        return {sliding.output_sizes(sliding.image.c), dtype, [=, &in](const Index& at) -> Allowed {
                  return result_of(Taps(sliding, sliding.order.pixel(at), &in[0]), options);
                }};
      });
}

/// `share(gradient, taps, position)` is what a window gives to its tap at that position.
Expected gradient(const Index& sizes, const auto& options, const Operand& dy, const Operand* x,
                  auto share) {
  const Sliding sliding(sizes, options.window, options);
  return {sizes, DType::float32,
          [=, &dy, known = std::map<std::int64_t, Taps>()](const Index& at) mutable {
            Sum total;
            sliding.for_each_tap([&](std::int64_t i, std::int64_t j) {
              const std::optional<Pixel> output = sliding.reader(sliding.order.pixel(at), i, j);
              if (!output) return;
              const std::int64_t flat = flat_index(sliding.order.index(*output), dy.sizes);
              const Taps& taps = known.try_emplace(flat, sliding, *output, x).first->second;
              total.add(share(dy.values.at(flat), taps, i * sliding.taps[1] + j));
            });
            return total.total();
          }};
}

Expected max_pool_backprop(const Operands& in, const PoolOptions& options) {
  return gradient(in[1].sizes, options, in[0], &in[1],
                  [](double dy, const Taps& taps, std::int64_t position) {
                    return position == taps.position ? dy : 0;
                  });
}

Expected avg_pool_backprop(const Operands& in, const AvgPoolBackpropOptions& options) {
  return gradient({options.input_shape.begin(), options.input_shape.end()}, options, in[0], nullptr,
                  [=](double dy, const Taps& taps, std::int64_t) {
                    return dy / Allowed(taps.divisor(options)).rounded();
                  });
}

}  // namespace

void add_pooling_references(References& references) {
  references["max_pool"] =
      pool<PoolOptions>(exact, [](const Taps& taps, const auto&) { return taps.largest; });
  references["min_pool"] =
      pool<PoolOptions>(exact, [](const Taps& taps, const auto&) { return taps.smallest; });
  references["avg_pool"] =
      pool<AvgPoolOptions>("a sum, then a division", [](const Taps& taps, const auto& options) {
        return taps.count == 0 ? 0 : taps.sum.mean(taps.divisor(options));
      });
  references["max_pool_positions"] = pool<PoolOptions>(
      exact, [](const Taps& taps, const auto&) { return static_cast<double>(taps.position); },
      DType::int32);
  references["max_pool_backprop"] = define_reference<PoolOptions>(a_sum, max_pool_backprop);
  references["avg_pool_backprop"] =
      define_reference<AvgPoolBackpropOptions>("a sum of divisions", avg_pool_backprop);
}

}  // namespace lockstep::fuzz
