#pragma once

#include "engine_cpu/workspace.h"

namespace lockstep::cpu {

/// Reads an array in another order: element (i, j, ...) is at offset + i * strides[0] + ...
class StridedReader {
 public:
  StridedReader(const Array& source, const Dims& sizes, const Dims& strides,
                std::int64_t offset = 0);

  /// `source`, repeated to fill `shape`.
  static StridedReader broadcasting(const Array& source, const Shape& shape);

  /// Copies `count` elements, from the row-major position `first` on.
  void read(std::int64_t first, std::int64_t count, void* into) const;
  Array read_all(Workspace& workspace, const Shape& shape) const;

  struct Axis {
    std::int64_t size;
    std::int64_t stride;
  };
  const std::vector<Axis>& axes() const { return axes_; }

 private:
  template <class T>
  void read_as(std::int64_t first, std::int64_t count, T* into) const;

  Array source_;
  std::int64_t offset_;
  /// Innermost first, with neighbours that run on into each other merged.
  std::vector<Axis> axes_;
};

}  // namespace lockstep::cpu
