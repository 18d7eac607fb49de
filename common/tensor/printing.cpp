// Tensors as text, by NumPy's default rules.

#include <algorithm>
#include <cmath>
#include <ostream>

#include <lockstep/host_tensor.h>

#include "common/base/text.h"

namespace lockstep {
namespace {

constexpr std::int64_t most_in_full = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_length = 75;
constexpr int most_digits = 8;
/// Stands for the positions that are left out.
constexpr std::int64_t gap = -1;

/// Writes all elements of a tensor alike, so that they line up.
class ElementWriter {
 public:
  ElementWriter(const std::vector<double>& values, DType dtype) : dtype_(dtype) {
    float smallest = INFINITY;
    float largest = 0;
    for (const double value : values) {
      if (value == 0 || !std::isfinite(value)) continue;
      smallest = std::min(smallest, static_cast<float>(std::abs(value)));
      largest = std::max(largest, static_cast<float>(std::abs(value)));
    }
    scientific_ = largest > 0 && (largest >= 1e8F || smallest < 1e-4F || largest / smallest > 1e3F);
    for (const double value : values) digits_ = std::max(digits_, digits_needed(value));
    for (const double value : values) width_ = std::max(width_, unpadded(value).size());
  }

  std::string operator()(double value) const {
    return fmt::format("{:>{}}", unpadded(value), width_);
  }

 private:
  std::string with_digits(double value, int digits) const {
    return fmt::format(fmt::runtime(scientific_ ? "{:#.{}e}" : "{:#.{}f}"), value, digits);
  }

  /// The fewest after the point that still tell this float from its neighbours.
  int digits_needed(double value) const {
    if (dtype_ != DType::float32 || !std::isfinite(value)) return 0;
    int digits = 0;
    while (digits < most_digits &&
           std::strtof(with_digits(value, digits).c_str(), nullptr) != value)
      ++digits;
    const auto ends_in_zero = [&] { return with_digits(value, digits).ends_with('0'); };
    while (!scientific_ && digits > 0 && ends_in_zero()) --digits;
    return digits;
  }

  std::string unpadded(double value) const {
    if (dtype_ == DType::boolean) return value != 0 ? " True" : "False";
    if (std::isnan(value)) return "nan";
    if (dtype_ == DType::int32 || std::isinf(value)) return fmt::format("{:.0f}", value);
    if (scientific_) return with_digits(value, digits_);
    const int digits = digits_needed(value);
    return with_digits(value, digits) + std::string(digits_ - digits, ' ');
  }

  DType dtype_;
  bool scientific_ = false;
  int digits_ = 0;
  std::size_t width_ = 0;
};

class Printer {
 public:
  explicit Printer(const HostTensor& tensor)
      : tensor_(tensor), rank_(tensor.shape().rank()), write_(shown_values(0, 0), tensor.dtype()) {}

  /// The part that starts at the element `first`, from `axis` on.
  std::string text(int axis, std::int64_t first) const {
    const std::string indent(axis + 1, ' ');
    const bool innermost = axis + 1 == rank_;
    std::string all = "[";
    std::size_t column = indent.size();
    for (const std::int64_t position : positions(axis)) {
      const std::int64_t at = first + position * stride(axis);
      const std::string part = position == gap ? "..."
                               : innermost     ? write_(tensor_.at(at))
                                               : text(axis + 1, at);
      const bool fits = innermost && column + 1 + part.size() <= line_length - rank_;
      if (position != 0 && fits) {
        all += ' ';
        ++column;
      } else if (position != 0) {
        all.erase(all.find_last_not_of(' ') + 1);
        all += std::string(std::max(rank_ - axis - 1, 1), '\n') + indent;
        column = indent.size();
      }
      all += part;
      column += part.size();
    }
    return all + "]";
  }

 private:
  std::int64_t stride(int axis) const { return tensor_.shape().elements(axis + 1, rank_); }

  Dims positions(int axis) const {
    const std::int64_t size = tensor_.shape()[axis];
    const bool shortened = tensor_.elements() > most_in_full && size > 2 * edge_items;
    Dims shown;
    for (std::int64_t i = 0; i < size; ++i) {
      if (shortened && i == edge_items) {
        shown.push_back(gap);
        i = size - edge_items;
      }
      shown.push_back(i);
    }
    return shown;
  }

  std::vector<double> shown_values(int axis, std::int64_t first) const {
    if (axis == rank_) return {tensor_.at(first)};
    std::vector<double> values;
    for (const std::int64_t position : positions(axis)) {
      if (position != gap)
        std::ranges::copy(shown_values(axis + 1, first + position * stride(axis)),
                          std::back_inserter(values));
    }
    return values;
  }

  const HostTensor& tensor_;
  int rank_;
  ElementWriter write_;
};

std::string scalar_text(const HostTensor& scalar) {
  const double value = scalar.at(0);
  if (scalar.dtype() == DType::boolean) return value != 0 ? "True" : "False";
  if (scalar.dtype() == DType::int32) return fmt::format("{:.0f}", value);
  const std::string text = std::isnan(value) ? "nan" : fmt::format("{}", static_cast<float>(value));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string to_string(const HostTensor& tensor) {
  if (tensor.elements() == 0) return "[]";
  return tensor.shape().rank() == 0 ? scalar_text(tensor) : Printer(tensor).text(0, 0);
}

std::ostream& operator<<(std::ostream& out, const HostTensor& tensor) {
  return out << to_string(tensor);
}

}  // namespace lockstep
