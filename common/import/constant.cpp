#include "common/import/constant.h"

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/tensor/read_only.h"

namespace lockstep::lowering {

PackedIntegers PackedIntegers::from(std::string_view bytes, ElementType type, const Shape& shape) {
  const TensorSpec words{{ceil_div(std::ssize(bytes), 4)}, DType::int32};
  return {type, shape, std::make_shared<HostTensor>(read_only_tensor(words, [&](std::byte* into) {
            std::ranges::copy(std::as_bytes(std::span(bytes)), into);
          }))};
}

PackedIntegers PackedIntegers::from(const HostTensor& values, ElementType type) {
  const int bits = bits_in(type);
  std::string bytes(ceil_div(values.elements() * bits, 8), '\0');
  for (std::int64_t at = 0; const std::int32_t value : values.values<std::int32_t>()) {
    bytes[at / 8] = static_cast<char>(bytes[at / 8] | (value & ((1 << bits) - 1)) << at % 8);
    at += bits;
  }
  return from(bytes, type, values.shape());
}

std::int32_t PackedIntegers::operator[](std::int64_t index) const {
  const int bits = bits_in(type);
  const int field = std::to_integer<int>(words->bytes()[index * bits / 8]) >> index * bits % 8 &
                    ((1 << bits) - 1);
  return range_of(type)[0] < 0 && field >= 1 << (bits - 1) ? field - (1 << bits) : field;
}

HostTensor PackedIntegers::unpacked() const {
  return read_only_tensor({shape, DType::int32}, [&](std::byte* into) {
    for (std::int64_t i = 0, count = shape.elements(); i < count; ++i)
      reinterpret_cast<std::int32_t*>(into)[i] = (*this)[i];
  });
}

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
