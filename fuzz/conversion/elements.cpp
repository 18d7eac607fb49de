#include "fuzz/conversion/elements.h"

#include <numeric>

#include <lockstep/allowed.h>

#include "common/base/collect.h"
#include "fuzz/check/compare.h"

namespace lockstep::fuzz {
namespace {

/// A smaller constant does not drown the errors of values of the usual sizes.
constexpr double smallest_mask = 512;
/// A mask is so many times the largest other element. One that was added to them varies by as much.
constexpr double mask_gap = 32;
/// A causal mask, a padding mask and their sum.
constexpr int most_mask_sizes = 3;

bool is_same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

template <class T>
double rms_distance_of(std::span<const T> got, std::span<const T> wanted, const ElementOrder& order,
                       std::int64_t most, double least_mask) {
  const std::int64_t size = std::ssize(got);
  // A stride that shares no factor with the size reaches every row and column alike.
  std::int64_t stride = size <= most ? 1 : size / most;
  while (stride > 1 && std::gcd(stride, size) > 1) ++stride;
  double errors = 0;
  double squares = 0;
  for (std::int64_t i = 0; i < size; i += stride) {
    const double a = got[i];
    const double b = wanted[order.is_same() ? i : order.source_of(i)];
    if (is_same_value(a, b) && !(std::abs(b) < mask_size)) continue;
    if (are_masks(a, b, least_mask)) continue;
    if (!std::isfinite(a - b)) return infinity;
    errors += (a - b) * (a - b);
    squares += b * b;
  }
  return errors == 0 ? 0 : squares == 0 ? infinity : std::sqrt(errors / squares);
}

}  // namespace

double least_mask_in(const HostTensor& tensor) {
  double least = mask_size;
  if (tensor.dtype() != DType::float32) return least;
  const std::span<const float> values = tensor.values<float>();
  const auto largest_below = [&](double end) {
    float largest = 0;
    for (const float value : values)
      largest = std::abs(value) < end ? std::max(largest, std::abs(value)) : largest;
    return largest;
  };
  double top = largest_below(infinity);
  for (int size = 0; size < most_mask_sizes && top >= smallest_mask; ++size) {
    const double bottom = top * (1 - 2 / mask_gap);
    const auto is_near_top = [&](float x) { return std::abs(x) >= bottom && std::abs(x) <= top; };
    // One large positive element is more likely a result than a mask.
    if (std::ranges::count_if(values, is_near_top) == 1 &&
        *std::ranges::find_if(values, is_near_top) > 0)
      break;
    top = largest_below(bottom);
    if (top > 0 && top * mask_gap <= bottom)
      least = std::min(least, std::max(top * mask_gap, smallest_mask));
  }
  return least;
}

bool are_masks(double a, double b, double least_mask) {
  return std::min(std::abs(a), std::abs(b)) >= least_mask && std::isfinite(a - b) && a * b > 0;
}

ElementOrder ElementOrder::inverse() const {
  ElementOrder back{collect<std::int64_t>(perm, [&](auto axis) { return sizes[axis]; }), perm};
  for (std::size_t i = 0; i < perm.size(); ++i) back.perm[perm[i]] = static_cast<std::int64_t>(i);
  return back;
}

std::int64_t ElementOrder::source_of(std::int64_t position) const {
  std::array<std::int64_t, Shape::max_rank> at{};
  for (std::size_t i = perm.size(); i-- > 0;) {
    at[perm[i]] = position % sizes[perm[i]];
    position /= sizes[perm[i]];
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) position = position * sizes[i] + at[i];
  return position;
}

HostTensor ElementOrder::applied_to(const HostTensor& tensor, const Shape& shape) const {
  HostTensor ordered({shape, tensor.dtype()});
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    const std::span<const T> from = tensor.values<T>();
    for (std::int64_t i = 0; T & element : ordered.values<T>()) element = from[source_of(i++)];
  });
  return ordered;
}

double rms_distance(const HostTensor& got, const HostTensor& wanted, const ElementOrder& order,
                    std::int64_t most, std::optional<double> least_mask) {
  const double least = least_mask ? *least_mask : least_mask_in(wanted);
  return with_element_type(wanted.dtype(), [&]<class T>(T) {
    return rms_distance_of(got.values<T>(), wanted.values<T>(), order, most, least);
  });
}

double output_error(const HostTensor& got, const HostTensor& wanted) {
  const double error = relative_error(got, wanted);
  if (wanted.dtype() != DType::float32 || error == 0) return error;
  const HostTensor masks = shared_masks(got, wanted, least_mask_in(wanted), 0);
  return std::max(error, relative_error(blanked(got, masks), blanked(wanted, masks)));
}

HostTensor shared_masks(const HostTensor& got, const HostTensor& wanted, double least_mask,
                        double end) {
  const std::span<const float> a = got.values<float>();
  const std::span<const float> b = wanted.values<float>();
  const double precision = epsilon_of(ElementType::float16);
  HostTensor places({wanted.shape(), DType::boolean});
  for (std::int64_t i = 0; i < places.elements(); ++i) {
    const double size = std::abs(b[i]);
    const bool is_shared = are_masks(a[i], b[i], least_mask) &&
                           (size > end || std::abs(a[i] - b[i]) <= precision * size);
    places.set(i, is_shared ? 1 : 0);
  }
  return places;
}

HostTensor blanked(HostTensor tensor, const HostTensor& places) {
  for (std::int64_t i = 0; float& value : tensor.values<float>()) {
    if (places.at(i++) != 0) value = 0;
  }
  return tensor;
}

std::array<double, 2> best_factor(const HostTensor& got, const HostTensor& wanted) {
  const std::span<const float> a = got.values<float>();
  const std::span<const float> b = wanted.values<float>();
  double products = 0;
  double got_squares = 0;
  double wanted_squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    products += double{a[i]} * b[i];
    got_squares += double{a[i]} * a[i];
    wanted_squares += double{b[i]} * b[i];
  }
  const double factor = products / wanted_squares;
  return {factor, std::sqrt(std::max(got_squares - factor * products, 0.0) / wanted_squares)};
}

bool is_within_an_ulp(const HostTensor& got, const HostTensor& wanted) {
  if (got.dtype() != DType::float32) return std::ranges::equal(got.bytes(), wanted.bytes());
  return std::ranges::equal(got.values<float>(), wanted.values<float>(), [](double a, double b) {
    return is_same_value(a, b) || (std::isfinite(b) && std::abs(a - b) <= epsilon * std::abs(b));
  });
}

HostTensor dequantised(const HostTensor& levels, double scale, double zero) {
  HostTensor values({levels.shape(), DType::float32});
  with_element_type(levels.dtype(), [&]<class T>(T) {
    std::ranges::transform(levels.values<T>(), values.values<float>().begin(), [&](T level) {
      return static_cast<float>((static_cast<double>(level) - zero) * scale);
    });
  });
  return values;
}

Listed with_tame_masks(const Listed& tensor) {
  const auto is_wild = [](float x) { return std::isfinite(x) && std::abs(x) > mask_size; };
  if (tensor->dtype() != DType::float32 || std::ranges::none_of(tensor->values<float>(), is_wild))
    return tensor;
  auto tame = std::make_shared<HostTensor>(*tensor);
  for (float& value : tame->values<float>())
    value = is_wild(value) ? std::copysign(mask_size, value) : value;
  return tame;
}

HostTensor kept_between(const HostTensor& wanted, const HostTensor& a, const HostTensor& b) {
  HostTensor kept = b;
  const std::span<const float> aims = wanted.values<float>();
  const std::span<const float> ends = a.values<float>();
  for (std::size_t i = 0; float& end : kept.values<float>()) {
    if (!std::isnan(end) && !std::isnan(aims[i]))
      end = std::clamp(aims[i], std::fmin(end, ends[i]), std::fmax(end, ends[i]));
    ++i;
  }
  return kept;
}

HostTensor with_errors_of(const HostTensor& own, const HostTensor& got, const HostTensor& wanted) {
  HostTensor moved = own;
  const std::span<const float> a = got.values<float>();
  const std::span<const float> b = wanted.values<float>();
  for (std::size_t i = 0; float& value : moved.values<float>()) {
    if (!is_same_value(a[i], b[i]))
      value = std::abs(b[i]) < mask_size ? static_cast<float>(double{value} - b[i] + a[i]) : a[i];
    ++i;
  }
  return moved;
}

std::vector<float> half_spacings(const HostTensor& tensor, ElementType type) {
  return collect<float>(tensor.values<float>(), [&](float value) {
    return std::isfinite(value) ? static_cast<float>(spacing_at(value, type) / 2) : 0.0F;
  });
}

}  // namespace lockstep::fuzz
