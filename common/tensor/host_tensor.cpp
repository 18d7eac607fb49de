#include <lockstep/host_tensor.h>

#include <cstring>

#include "common/base/numeric.h"
#include "common/base/text.h"

namespace lockstep {

HostTensor::HostTensor(const TensorSpec& spec) : spec_(spec), bytes_(spec.bytes()) {}

HostTensor::HostTensor(const TensorSpec& spec, std::span<const std::byte> bytes)
    : spec_(spec), bytes_(bytes.begin(), bytes.end()) {
  require(std::ssize(bytes) == spec.bytes(), "the shape {} needs {} values, not {}",
          to_string(spec.shape), spec.shape.elements(), elements());
}

HostTensor HostTensor::sharing(const TensorSpec& spec, std::shared_ptr<const std::byte> bytes) {
  if (spec.bytes() == 0) return HostTensor(spec);
  require(bytes && reinterpret_cast<std::uintptr_t>(bytes.get()) % size_of(spec.dtype) == 0,
          "the bytes of {} are missing, or not aligned for its dtype", to_string(spec));
  HostTensor tensor;
  tensor.spec_ = spec;
  tensor.bytes_.clear();
  tensor.shared_ = std::move(bytes);
  tensor.shared_size_ = spec.bytes();
  return tensor;
}

void HostTensor::unshare() { bytes_.assign(shared_.get(), shared_.get() + shared_size_); }

void HostTensor::check_dtype(DType wanted) const {
  require(wanted == dtype(), "the tensor holds {}, not {}", name_of(dtype()), name_of(wanted));
}

std::size_t HostTensor::offset_of(std::int64_t index, std::size_t size) const {
  const auto position = static_cast<std::size_t>(index);
  if (position >= bytes().size() || position * size >= bytes().size())
    throw InvalidArgument(fmt::format("{} has no element {}", to_string(spec_), index));
  return position * size;
}

double HostTensor::at(std::int64_t index) const {
  return with_element_type(dtype(), [&]<class T>(T value) {
    std::memcpy(&value, &bytes()[offset_of(index, sizeof(T))], sizeof(T));
    return static_cast<double>(value);
  });
}

void HostTensor::set(std::int64_t index, double value) {
  const auto store = [&](auto element) {
    std::memcpy(&bytes()[offset_of(index, sizeof element)], &element, sizeof element);
  };
  switch (dtype()) {
    case DType::float32: return store(to_float(value));
    case DType::int32:
      require(fits_int32(value), "{} is not an int32", value);
      return store(static_cast<std::int32_t>(value));
    case DType::boolean:
      require(value == 0 || value == 1, "{} is not a bool", value);
      return store(value == 1);
  }
}

bool HostTensor::operator==(const HostTensor& other) const {
  const std::span<const std::byte> own = bytes();
  return spec_ == other.spec_ && (own.empty() || own.data() == other.bytes().data() ||
                                  std::memcmp(own.data(), other.bytes().data(), own.size()) == 0);
}

}  // namespace lockstep
