#pragma once

#include <algorithm>

#include "common/base/numeric.h"
#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {

/// `count` slices of `x` along an axis. Slice i is number `source(i)`, or all `outside` if that is
/// out of range. A task calls `source`.
Array take(Workspace& workspace, const Array& x, const AroundAxis& around, std::int64_t count,
           const Shape& shape, double outside, auto source) {
  Array result = workspace.allocate({shape, x.dtype});
  if (!result.storage) return result;
  with_element_type(x.dtype, [&]<class T>(T) {
    const T filler =
        std::same_as<T, float> ? static_cast<T>(to_float(outside)) : static_cast<T>(outside);
    workspace.in_parallel(around.outer * count, around.inner + 4, [=](Share share) {
      const std::int64_t inner = around.inner;
      T* into = data<T>(result) + share.first * inner;
      auto [slab, i] = std::div(share.first, count);
      for (std::int64_t left = share.size(); left > 0; --left, into += inner) {
        if (const std::int64_t from = source(i); from < 0 || from >= around.length) {
          std::fill_n(into, inner, filler);
        } else if (const T* slice = data<T>(x) + (slab * around.length + from) * inner;
                   inner == 1) {
          *into = *slice;
        } else {
          std::copy_n(slice, inner, into);
        }
        if (++i == count) std::tie(slab, i) = std::pair{slab + 1, 0};
      }
    });
  });
  return result;
}

}  // namespace lockstep::cpu
