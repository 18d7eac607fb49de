#pragma once

// Sliding windows of one to three dimensions, on ops that have two.

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {

/// One spatial axis of a window.
struct Reach {
  std::int64_t span() const { return (taps - 1) * dilation + 1; }
  /// How many windows lie wholly within the padded axis.
  std::int64_t outputs() const { return (size + before + after - span()) / stride + 1; }

  std::int64_t size = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// From a node's attributes, with explicit pads only. `x` is [N, C, ...].
std::vector<Reach> stated_reaches(const Site& n, const Wire& x, const Dims& taps);
/// The same, with `auto_pad` worked out for a convolution or a pool.
std::vector<Reach> reaches_of(const Site& n, const Wire& x, const Dims& taps);
/// Takes from x what a `before` below 0 cuts off, and leaves that at 0.
Wire without_cuts(Wire x, std::vector<Reach>& axes);
std::string_view auto_pad_of(const Site& n);

/// An op's options, with the window of two axes.
template <class Options>
Options with_window(Options options, const Reach& rows, const Reach& columns) {
  options.strides = {rows.stride, columns.stride};
  options.dilations = {rows.dilation, columns.dilation};
  options.padding = {rows.before, rows.after, columns.before, columns.after};
  options.layout = Layout::nchw;
  return options;
}

}  // namespace lockstep::lowering
