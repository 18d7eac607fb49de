#include "fuzz/case/limits.h"

#include "common/text.h"

namespace lockstep::fuzz {
namespace {

/// The products or taps behind each element of the result.
double terms_of(const Step& step, const OperandSpecs& operands) {
  if (const Value* window = step.attributes.find("window")) {
    return window->as_list().at(0).as_number() * window->as_list().at(1).as_number();
  }
  const auto all_but = [](const Shape& shape, int axis) {
    return static_cast<double>(shape.with(axis, 1).elements());
  };
  const auto flag = [&](std::string_view name) {
    const Value* value = step.attributes.find(name);
    return value != nullptr && value->as_bool();
  };
  if (step.op == "matmul") {
    const Shape& a = operands[0]->shape;
    return static_cast<double>(a[a.rank() > 1 && flag("transpose_a") ? -2 : -1]);
  }
  if (step.op == "conv2d") return all_but(operands[1]->shape, 3);
  if (step.op == "conv2d_transpose") return all_but(operands[1]->shape, 2);
  if (step.op == "depthwise_conv2d") return all_but(operands[1]->shape.with(2, 1), 3);
  if (step.op == "conv2d_backprop_filter") {
    const Value* layout = step.attributes.find("layout");
    return all_but(operands[1]->shape, layout != nullptr && *layout == Value("nchw") ? -3 : -1);
  }
  return 1;
}

}  // namespace

Budget::Budget(std::int64_t inputs, std::int64_t steps) {
  require(steps <= max_steps, "{} steps are above a case's limit of {}", steps, max_steps);
  require(inputs <= max_steps, "{} inputs are above a case's limit of {}", inputs, max_steps);
}

void Budget::add_tensor(const TensorSpec& spec) {
  if (spec.shape.elements() > max_case_elements) {
    throw InvalidArgument(fmt::format("{} is above a case's limit of {} elements a tensor",
                                      to_string(spec), max_case_elements));
  }
  elements_ += spec.shape.elements();
  require(elements_ <= max_total_elements,
          "the tensors so far are above a case's limit of {} elements in all", max_total_elements);
}

void Budget::add_step(const Step& step, const OperandSpecs& operands, const TensorSpec& result) {
  add_tensor(result);
  // A size of 0 counts as 1, since the referee's loops over the other sizes still run.
  OperandSpecs counted = operands;
  for (std::optional<TensorSpec>& operand : counted) {
    if (!operand) continue;
    work_ += static_cast<double>(operand->shape.elements());
    for (int axis = 0; axis < operand->shape.rank(); ++axis) {
      if (operand->shape[axis] == 0) operand->shape = operand->shape.with(axis, 1);
    }
  }
  work_ += static_cast<double>(result.shape.elements()) * terms_of(step, counted);
  require(work_ <= max_work, "the steps so far have {:.3g} terms, above a case's limit of {:.3g}",
          work_, max_work);
}

}  // namespace lockstep::fuzz
