#include "common/import/constant.h"

#include "common/base/text.h"

namespace lockstep::lowering {

Constant constant_from(const std::function<Wide(std::int64_t)>& value_at, ElementType type,
                       const Shape& shape) {
  const auto tensor = std::make_shared<HostTensor>(TensorSpec{shape, dtype_for(type)});
  const bool is_integer = tensor->dtype() == DType::int32;
  const auto true_value = [&](std::int64_t i) -> Wide {
    return is_integer ? value_at(i) : static_cast<double>(value_at(i));
  };
  bool is_changed = false;
  for (std::int64_t i = 0; i < tensor->elements(); ++i) {
    const auto value = static_cast<double>(true_value(i));
    tensor->set(i, is_integer ? std::clamp<double>(value, INT32_MIN, INT32_MAX) : value);
    if (is_integer || type == ElementType::float64)
      is_changed |= std::islessgreater(tensor->at(i), value);
  }
  if (!is_changed) return {type, tensor};
  const auto true_values = std::make_shared<std::vector<Wide>>(tensor->elements());
  for (std::int64_t i = 0; i < tensor->elements(); ++i) (*true_values)[i] = true_value(i);
  return {type, tensor, true_values};
}

Constant constant_from(std::span<const double> values, ElementType type, const Shape& shape) {
  require(std::ssize(values) == shape.elements(), "the shape {} needs {} values, but there are {}",
          to_string(shape), shape.elements(), values.size());
  return constant_from([&](std::int64_t i) { return values[i]; }, type, shape);
}

}  // namespace lockstep::lowering
