#include <lockstep/operand.h>

#include <mutex>

#include "common/base/collect.h"
#include "common/tensor/rounding.h"

namespace lockstep::fuzz {
namespace {

void flush(Operand& operand, double below) {
  for (double& value : operand.values.to_edit()) {
    if (std::abs(value) < below) value = std::copysign(0.0, value);
  }
  for (Allowed& range : operand.ranges) {
    if (range.is_exact() && std::abs(range.value) < below) range = std::copysign(0.0, range.value);
  }
}

/// A subnormal value may be flushed, and so does not count as held.
bool holds_exactly(FloatFormat format, const Operand& x) {
  const double tiny = smallest_normal(format);
  return x.dtype != DType::float32 ||
         (x.ranges.empty() &&
          std::ranges::all_of(x.values, [&, round = Rounder(format)](double value) {
            return value == 0 || (std::abs(value) >= tiny && round(to_float(value)) == value);
          }));
}

}  // namespace

struct Float64s::Shared {
  std::shared_ptr<const std::byte> bytes;
  std::once_flag once;
  std::vector<double> widened;
};

Float64s::Float64s(const HostTensor& tensor) {
  if (tensor.dtype() == DType::float32 && tensor.shared_bytes()) {
    shared_ = std::make_shared<Shared>();
    shared_->bytes = tensor.shared_bytes();
    floats_ = tensor.values<float>();
    return;
  }
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    own_.assign(tensor.values<T>().begin(), tensor.values<T>().end());
  });
}

Float64s::operator const std::vector<double>&() const {
  if (!shared_) return own_;
  std::call_once(shared_->once, [&] { shared_->widened.assign(floats_.begin(), floats_.end()); });
  return shared_->widened;
}

std::vector<double>& Float64s::to_edit() {
  if (shared_) own_.assign(floats_.begin(), floats_.end());
  shared_.reset();
  return own_;
}

Operand::Operand(const HostTensor& tensor, double flush_below)
    : sizes(tensor.shape().begin(), tensor.shape().end()), dtype(tensor.dtype()), values(tensor) {
  if (flush_below > 0) flush(*this, flush_below);
}

Operand::Operand(const Index& extent, DType type, std::vector<Allowed> elements)
    : sizes(extent), dtype(type), values(collect<double>(elements, &Allowed::value)) {
  if (!std::ranges::all_of(elements, &Allowed::is_exact)) ranges = std::move(elements);
}

Operands::Operands(const std::vector<const HostTensor*>& tensors, double flush_below) {
  for (const HostTensor* tensor : tensors)
    operands_.push_back(tensor ? std::make_shared<Operand>(*tensor, flush_below) : nullptr);
}

Operands Operands::each(const std::function<void(Operand&)>& change) const {
  Operands changed = *this;
  for (auto& operand : changed.operands_) {
    if (!operand) continue;
    Operand copy = *operand;
    change(copy);
    operand = std::make_shared<Operand>(std::move(copy));
  }
  return changed;
}

Operands Operands::as_floats() const {
  return each([](Operand& operand) { operand.dtype = DType::float32; });
}

Operands Operands::flushed(double below) const {
  return each([below](Operand& operand) { flush(operand, below); });
}

Operands Operands::rounded_to(FloatFormat format) const {
  const auto fits = [&](const auto& x) { return !x || holds_exactly(format, *x); };
  if (format == FloatFormat::float32 || std::ranges::all_of(operands_, fits)) return *this;
  return each([format](Operand& x) {
    if (x.dtype != DType::float32) return;
    std::vector<Allowed> ranges;
    ranges.reserve(x.values.size());
    for (std::int64_t i = 0; i < std::ssize(x.values); ++i)
      ranges.push_back(x[i].stored_as(format));
    x = Operand(x.sizes, x.dtype, std::move(ranges));
  });
}

bool Operands::are_exact() const {
  return std::ranges::all_of(operands_, [](const auto& x) { return !x || x->ranges.empty(); });
}

}  // namespace lockstep::fuzz
