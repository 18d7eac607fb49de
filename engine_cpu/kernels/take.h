#pragma once

#include <algorithm>

#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {

/// `count` slices of `x` along an axis. Slice i is number `source(i)`, or all `outside` if that is
/// out of range.
Array take(Workspace& workspace, const Array& x, const AroundAxis& around, std::int64_t count,
           const Shape& shape, double outside, auto source) {
  Array result = workspace.allocate({shape, x.dtype});
  with_element_type(x.dtype, [&]<class T>(T) {
    const T filler =
        std::same_as<T, float> ? static_cast<T>(to_float(outside)) : static_cast<T>(outside);
    T* into = data<T>(result);
    for (std::int64_t slab = 0; slab < around.outer; ++slab) {
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t from = source(i);
        into = from < 0 || from >= around.length
                   ? std::fill_n(into, around.inner, filler)
                   : std::copy_n(data<T>(x) + (slab * around.length + from) * around.inner,
                                 around.inner, into);
      }
    }
  });
  return result;
}

}  // namespace lockstep::cpu
