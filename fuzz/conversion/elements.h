#pragma once

// The loops of a diff that visit each element.

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// A value from here on is a mask, whose own size means nothing.
constexpr float mask_size = 0x1p100F;

/// The size from which an element of this tensor is a mask. Those are a few large constants, far
/// from all other elements, which they would drown in any sum of squares.
double least_mask_in(const HostTensor& tensor);
bool are_masks(double a, double b, double least_mask);

/// Another order of a tensor's elements: they are taken for a tensor of `sizes`, and transposed.
struct ElementOrder {
  bool is_same() const { return perm.empty(); }
  ElementOrder inverse() const;
  /// The place in the tensor of the element that comes at `position` in this order.
  std::int64_t source_of(std::int64_t position) const;
  HostTensor applied_to(const HostTensor& tensor, const Shape& shape) const;

  bool operator==(const ElementOrder&) const = default;

  Dims sizes;
  Dims perm;
};

/// The root mean square of the differences, as a share of that of the wanted values. It is infinite
/// where a NaN or an infinity has come or gone. `order` is that of `got`. With `most`, it looks at
/// no more than so many elements. Masks that both have are left out; `least_mask` is that of
/// `wanted` if it is not given.
double rms_distance(const HostTensor& got, const HostTensor& wanted, const ElementOrder& order = {},
                    std::int64_t most = INT64_MAX, std::optional<double> least_mask = {});
/// The largest difference as a share of the largest wanted value, with the masks or without them,
/// whichever is greater.
double output_error(const HostTensor& got, const HostTensor& wanted);
/// True where both have a mask, of nearly the same size unless the wanted one is beyond `end`.
HostTensor shared_masks(const HostTensor& got, const HostTensor& wanted, double least_mask,
                        double end);
/// With 0 wherever `places` is true.
HostTensor blanked(HostTensor tensor, const HostTensor& places);
/// The factor that takes `wanted` nearest to `got`, and the distance that is then left.
std::array<double, 2> best_factor(const HostTensor& got, const HostTensor& wanted);
/// Whether each element is the wanted one, or a neighbouring float.
bool is_within_an_ulp(const HostTensor& got, const HostTensor& wanted);

/// `(level - zero) * scale`, as floats.
HostTensor dequantised(const HostTensor& levels, double scale, double zero);
/// With no finite value beyond `mask_size`, so that a simulated error cannot make a mask infinite.
Listed with_tame_masks(const Listed& tensor);
/// Each element of `wanted`, kept between those of `a` and `b`.
HostTensor kept_between(const HostTensor& wanted, const HostTensor& a, const HostTensor& b);
/// `own`, with the errors that `got` has against `wanted`.
HostTensor with_errors_of(const HostTensor& own, const HostTensor& got, const HostTensor& wanted);
/// Half of the distance between the values of that type, at each element.
std::vector<float> half_spacings(const HostTensor& tensor, ElementType type);

}  // namespace lockstep::fuzz
