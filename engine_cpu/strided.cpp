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
  // A tile has two axes for each of its operand's.
  std::array<std::int64_t, 2 * Shape::max_rank> at;
  std::int64_t from = offset_;
  for (std::size_t axis = 0; axis < axes_.size(); first /= axes_[axis++].size) {
    at[axis] = first % axes_[axis].size;
    from += at[axis] * axes_[axis].stride;
  }
  const T* source = data<T>(source_);
  const auto [length, stride] = axes_.front();
  while (true) {
    const std::int64_t run = std::min(length - at[0], count);
    if (stride == 1) {
      std::copy_n(source + from, run, into);
    } else if (stride == 0) {
      std::fill_n(into, run, source[from]);
    } else {
      for (std::int64_t i = 0; i < run; ++i) into[i] = source[from + i * stride];
    }
    count -= run;
    if (count == 0) return;
    into += run;
    from -= std::exchange(at[0], 0) * stride;
    for (std::size_t axis = 1;; ++axis) {
      from += axes_[axis].stride;
      if (++at[axis] < axes_[axis].size) break;
      from -= std::exchange(at[axis], 0) * axes_[axis].stride;
    }
  }
}

void StridedReader::read(std::int64_t first, std::int64_t count, void* into) const {
  with_element_type(source_.dtype,
                    [&]<class T>(T) { read_as(first, count, static_cast<T*>(into)); });
}

Array StridedReader::read_all(Workspace& workspace, const Shape& shape) const {
  const bool is_one_run = axes_.size() == 1 && axes_[0].stride == 1;
  if (const auto part = is_one_run ? workspace.part_of(source_, offset_, shape) : std::nullopt)
    return *part;
  Array result = workspace.allocate({shape, source_.dtype});
  if (!result.storage) return result;
  workspace.in_parallel(shape.elements(), 1, [reader = *this, result](Share share) {
    reader.read(share.first, share.size(), element_at(result, share.first));
  });
  return result;
}

}  // namespace lockstep::cpu
