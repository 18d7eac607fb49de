#include "engine_cpu/strided.h"

#include "common/ops/axes.h"

namespace lockstep::cpu {

StridedReader::StridedReader(const Array& source, const Dims& sizes, const Dims& strides,
                             std::int64_t offset)
    : source_(source), offset_(offset) {
  for (auto axis = std::ssize(sizes); axis-- > 0;) {
    if (sizes[axis] == 1) continue;
    if (!axes_.empty() && strides[axis] == axes_.back().size * axes_.back().stride) {
      axes_.back().size *= sizes[axis];
    } else {
      axes_.push_back({sizes[axis], strides[axis]});
    }
  }
  if (axes_.empty()) axes_.push_back({1, 1});
}

StridedReader StridedReader::broadcasting(const Array& source, const Shape& shape) {
  return {source, shape.dims(), broadcast_strides(source.shape, shape.rank())};
}

template <class T>
void StridedReader::read_as(std::int64_t first, std::int64_t count, T* into) const {
  const auto [length, stride] = axes_.front();
  for (const std::int64_t end = first + count; first < end;) {
    const T* from = data<T>(source_) + offset_;
    std::int64_t rest = first;
    std::int64_t distance = 0;
    for (const Axis& axis : axes_) {
      distance += rest % axis.size * axis.stride;
      rest /= axis.size;
    }
    from += distance;

    const std::int64_t run = std::min(length - first % length, end - first);
    if (stride == 1) {
      std::copy_n(from, run, into);
    } else if (stride == 0) {
      std::fill_n(into, run, *from);
    } else {
      for (std::int64_t i = 0; i < run; ++i) into[i] = from[i * stride];
    }
    first += run;
    into += run;
  }
}

void StridedReader::read(std::int64_t first, std::int64_t count, void* into) const {
  with_element_type(source_.dtype,
                    [&]<class T>(T) { read_as(first, count, static_cast<T*>(into)); });
}

Array StridedReader::read_all(Workspace& workspace, const Shape& shape) const {
  Array result = workspace.allocate({shape, source_.dtype});
  workspace.in_parallel(shape.elements(), 1, [&](Share share) {
    read(share.first, share.size(), data<std::byte>(result) + share.first * size_of(result.dtype));
  });
  return result;
}

}  // namespace lockstep::cpu
