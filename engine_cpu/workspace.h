#pragma once

#include <cstddef>

#include <lockstep/cpu.h>

#include "common/engine/kernel_table.h"
#include "engine_cpu/buffers.h"
#include "engine_cpu/threads.h"

namespace lockstep::cpu {

/// Dense and row-major.
using Array = View<Buffer>;

template <class T>
T* data(const Array& array) {
  return array.storage ? static_cast<T*>(array.storage->data()) : nullptr;
}

inline constexpr auto path_names = std::to_array<std::string_view>({
    "elementwise.dense",
    "elementwise.broadcast",
    "reduce.rows",
    "reduce.columns",
    "reduce.split",
    "softmax.rows",
    "transpose.tiles",
    "matmul.gemm",
    "conv.pointwise",
    "conv.im2col",
    "conv.depthwise",
    "epilogue.rows",
    "bands",
    "threads",
});
using Path = PathLog<path_names>::Path;

/// Elementwise kernels work on this many elements at a time, so that scratch stays in L1.
constexpr std::int64_t block_length = 1024;

/// Up to so many terms, a sum in floats loses too little to be worth float64.
constexpr std::int64_t short_sum = 64;

/// Pools and depthwise convolutions keep this many channels in registers.
constexpr std::int64_t channel_chunk = 32;
/// A transpose moves squares of this side.
constexpr std::int64_t tile_side = 16;

/// One thread's part of some items. `number` is below `Workspace::shares_of` that work.
struct Share {
  std::int64_t first;
  std::int64_t end;
  int number;

  std::int64_t size() const { return end - first; }
};

/// What kernels need of their engine.
class Workspace {
 public:
  explicit Workspace(const CpuOptions& settings);

  Array allocate(const TensorSpec& spec);
  Array zeros(const TensorSpec& spec);
  MemoryStats memory() const { return pool_.stats(); }
  BufferPool& pool() { return pool_; }

  /// Into how many parts `count` items are split, if each reads `cost` elements.
  int shares_of(std::int64_t count, std::int64_t cost) const;
  /// Calls `work` for each part, on as many threads. It may not use the workspace.
  void in_parallel(std::int64_t count, std::int64_t cost, const std::function<void(Share)>& work);

  const CpuOptions options;
  PathLog<path_names> paths;

 private:
  BufferPool pool_;
  Threads threads_;
};

using Args = Arguments<Buffer>;
using Kernels = KernelTable<Workspace, Buffer>;

}  // namespace lockstep::cpu
