#include "common/ops/convolution.h"

#include "common/ops/families.h"
#include "common/ops/fused.h"

namespace lockstep {
namespace {

Pair window_of(const Shape& filter) {
  require(filter.rank() == 4, "a filter has rank 4, not {}", filter.rank());
  return {filter[0], filter[1]};
}

constexpr auto infer_forward = [](const OperandSpecs& operands, const auto& options) {
  const Shape result =
      ConvGeometry(operands[0]->shape, operands[1]->shape, options).result().shape();
  check_fused(operands, options.activation, result, options.layout);
  return TensorSpec{result};
};

TensorSpec infer_conv2d_transpose(const OperandSpecs& operands,
                                  const Conv2dTransposeOptions& options) {
  require_gradient_of(operands[0]->shape, ConvGeometry(operands[1]->shape, options).result());
  return {options.output_shape};
}

TensorSpec infer_filter(const OperandSpecs& operands, const BackpropFilterOptions& options) {
  require_gradient_of(operands[1]->shape, ConvGeometry(operands[0]->shape, options).result());
  return {options.filter_shape};
}

}  // namespace

ConvGeometry::ConvGeometry(const Shape& x, const Shape& filter, const Conv2dOptions& options)
    : ConvGeometry({x, window_of(filter), options}, filter, options.groups) {}

ConvGeometry::ConvGeometry(const Shape& filter, const Conv2dTransposeOptions& options)
    : ConvGeometry({options.output_shape, window_of(filter), options}, filter, options.groups) {}

ConvGeometry::ConvGeometry(const Shape& x, const BackpropFilterOptions& options)
    : ConvGeometry({x, window_of(options.filter_shape), options}, options.filter_shape, 1) {}

ConvGeometry::ConvGeometry(const Shape& x, const Shape& filter, const DepthwiseOptions& options)
    : ConvGeometry({x, window_of(filter), options}, filter, 1) {
  groups = std::max<std::int64_t>(window.image.channels, 1);
  outputs *= window.image.channels;
}

ConvGeometry::ConvGeometry(const Window& sliding, const Shape& filter, std::int64_t group_count)
    : window(sliding), groups(group_count), outputs(filter[3]) {
  const std::int64_t channels = window.image.channels;
  require(groups > 0, "groups is {}; it must be at least 1", groups);
  require(channels % groups == 0 && outputs % groups == 0,
          "{} groups do not divide {} input and {} output channels", groups, channels, outputs);
  require(filter[2] == group_inputs(), "the filter takes {} channels, but the image gives it {}",
          filter[2], group_inputs());
}

void add_convolution_ops(OpTable& table) {
  const std::vector<Parameter> forward{
      {"x"}, {"w"}, optional_operand("bias"), optional_operand("slope")};
  table.add<Conv2dOptions>("conv2d", "Convolution with a filter [KH, KW, C/groups, O]", forward,
                           floats(), infer_forward);
  table.add<DepthwiseOptions>(
      "depthwise_conv2d",
      "Convolves each channel c by a filter [KH, KW, C, M], into channels c*M+m", forward, floats(),
      infer_forward);
  table.add<Conv2dTransposeOptions>("conv2d_transpose",
                                    "The gradient of conv2d for an image of output_shape",
                                    {{"dy"}, {"w"}}, floats(), infer_conv2d_transpose);
  table.add<BackpropFilterOptions>("conv2d_backprop_filter",
                                   "The gradient of conv2d for a filter of filter_shape",
                                   {{"x"}, {"dy"}}, floats(), infer_filter);
}

}  // namespace lockstep
