#include "common/ops/convolution.h"

#include "common/ops/families.h"
#include "common/ops/fused.h"

namespace lockstep {
namespace {

Pair window_of(const Shape& filter) {
  require(filter.rank() == 4, "a filter has rank 4, not {}", filter.rank());
  return {filter[0], filter[1]};
}

TensorSpec infer_conv2d(const OperandSpecs& operands, const Conv2dOptions& options) {
  const Shape result =
      ConvGeometry(operands[0]->shape, operands[1]->shape, options).result().shape();
  check_fused(operands, options.activation, result, options.layout);
  return {result};
}

}  // namespace

ConvGeometry::ConvGeometry(const Shape& x, const Shape& filter, const Conv2dOptions& options)
    : window(x, window_of(filter), options), groups(options.groups), outputs(filter[3]) {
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
  table.add(define_op<Conv2dOptions>("conv2d", "Convolution with a filter [KH, KW, C/groups, O]",
                                     forward, floats(), infer_conv2d));
}

}  // namespace lockstep
