#include "fuzz/reference/reference.h"

#include "common/numeric.h"
#include "fuzz/reference/families.h"

namespace lockstep::fuzz {

Operand::Operand(const HostTensor& tensor, double flush_below)
    : sizes(tensor.shape().begin(), tensor.shape().end()), dtype(tensor.dtype()) {
  with_element_type(dtype, [&]<class T>(T) {
    values.assign(tensor.values<T>().begin(), tensor.values<T>().end());
  });
  if (flush_below == 0) return;
  for (double& value : values) {
    if (std::abs(value) < flush_below) value = std::copysign(0.0, value);
  }
}

Operands::Operands(const std::vector<const HostTensor*>& tensors, double flush_below)
    : operands_(tensors.size()) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] != nullptr) operands_[i].emplace(*tensors[i], flush_below);
  }
}

Operands Operands::as_floats() const {
  Operands floats = *this;
  for (std::optional<Operand>& operand : floats.operands_) {
    if (operand) operand->dtype = DType::float32;
  }
  return floats;
}

double as_float32(double attribute) { return to_float(attribute); }

const References& builtin_references() {
  static const References references = [] {
    References all;
    add_function_references(all);
    add_arithmetic_references(all);
    add_reduction_references(all);
    add_normalisation_references(all);
    add_product_references(all);
    add_pooling_references(all);
    add_resize_references(all);
    add_movement_references(all);
    add_glsl_bounds(all);
    return all;
  }();
  return references;
}

}  // namespace lockstep::fuzz
