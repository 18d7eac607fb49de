#include "fuzz/generate/recipes/windows.h"

namespace lockstep::fuzz {
namespace {

/// Fills in every member of `options` that a pool of its kind has.
Window draw_pool(Draw& draw, auto& options) {
  const Image image = draw_image(draw);
  options.window = draw_window(draw, image, options);
  if constexpr (requires { options.count_padding; }) options.count_padding = draw.coin();
  return {image.shape(), options.window, options};
}

template <class Options>
Proposal pool(Draw& draw) {
  Options options;
  const Window window = draw_pool(draw, options);
  return {{TensorSpec{window.image.shape()}}, options, window.taps()};
}

Proposal max_pool_backprop(Draw& draw) {
  PoolOptions options;
  const Window window = draw_pool(draw, options);
  return {{TensorSpec{window.output().shape()}, TensorSpec{window.image.shape()}},
          options,
          window.taps() + 1};
}

Proposal avg_pool_backprop(Draw& draw) {
  AvgPoolBackpropOptions options;
  const Window window = draw_pool(draw, options);
  options.input_shape = window.image.shape().dims();
  return {{TensorSpec{window.output().shape()}}, options, window.taps() + 1};
}

Proposal resize(Draw& draw) {
  Shape shape = draw.subject(draw.chance(0.2) ? 3 : 4, 4).shape;
  ResizeOptions options;
  for (const int axis : {-3, -2}) {
    if (shape[axis] == 0) shape = shape.with(axis, 1);
    options.size.at(axis + 3) =
        draw.chance(0.2) ? shape[axis] * draw.positive(2) : draw.between(1, 12);
  }
  if (draw.chance(0.66)) (draw.coin() ? options.align_corners : options.half_pixel_centers) = true;
  return {{TensorSpec{shape}}, options, 4};
}

}  // namespace

void add_pooling_recipes(Recipes& recipes) {
  recipes["max_pool"] = recipes["min_pool"] = recipes["max_pool_positions"] = pool<PoolOptions>;
  recipes["avg_pool"] = pool<AvgPoolOptions>;
  recipes["max_pool_backprop"] = max_pool_backprop;
  recipes["avg_pool_backprop"] = avg_pool_backprop;
  recipes["resize_bilinear"] = recipes["resize_nearest"] = resize;
}

}  // namespace lockstep::fuzz
