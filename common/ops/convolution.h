#pragma once

#include "common/ops/window.h"

namespace lockstep {

struct ConvGeometry {
  /// `filter` is [KH, KW, C / groups, O]. Throws InvalidArgument with the rule that is broken.
  ConvGeometry(const Shape& x, const Shape& filter, const Conv2dOptions& options);

  /// The convolution that a depthwise one is, once its filter is seen as `filter()`.
  ConvGeometry(const Shape& x, const Shape& filter, const DepthwiseOptions& options);
  /// The convolution whose gradient is wanted.
  ConvGeometry(const Shape& filter, const Conv2dTransposeOptions& options);
  ConvGeometry(const Shape& x, const BackpropFilterOptions& options);

  Shape filter() const { return {window.rows.taps, window.columns.taps, group_inputs(), outputs}; }
  Image result() const { return window.output(outputs); }
  std::int64_t group_inputs() const { return window.image.channels / groups; }
  std::int64_t group_outputs() const { return outputs / groups; }
  /// The terms in each element of the result.
  std::int64_t depth() const { return window.taps() * group_inputs(); }
  /// Whether it is just the matmul [N*H*W, C] x [C, O].
  bool is_pointwise() const {
    return groups == 1 && window.rows.is_identity() && window.columns.is_identity();
  }
  /// Whether each channel is convolved on its own, into one channel.
  bool is_channelwise() const { return group_inputs() == 1 && group_outputs() == 1; }

  Window window;
  std::int64_t groups;
  std::int64_t outputs;

 private:
  ConvGeometry(const Window& sliding, const Shape& filter, std::int64_t group_count);
};

}  // namespace lockstep
