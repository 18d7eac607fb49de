#pragma once

#include <cstddef>

#include <lockstep/cpu.h>

#include "common/engine/kernel_table.h"
#include "engine_cpu/tape.h"
#include "engine_cpu/threads.h"
#include "engine_cpu/vector/routines.h"

namespace lockstep::cpu {

/// Only a task may ask: until then, an array of a compiled graph has no place.
template <class T = float>
T* data(const Array& array) {
  return array.storage ? reinterpret_cast<T*>(array.storage->address) : nullptr;
}

inline std::byte* element_at(const Array& array, std::int64_t index) {
  return data<std::byte>(array) + index * size_of(array.dtype);
}

inline constexpr auto path_names = std::to_array<std::string_view>({
    "elementwise.dense",
    "elementwise.broadcast",
    "elementwise.stretches",
    "elementwise.grid",
    "reduce.rows",
    "reduce.columns",
    "reduce.split",
    "reduce.groups",
    "softmax.rows",
    "transpose.tiles",
    "matmul.gemm",
    "matmul.unpacked",
    "matmul.dot",
    "matmul.quantised",
    "integer.dots",
    "integer.widened",
    "attention.bands",
    "conv.pointwise",
    "conv.im2col",
    "conv.lines",
    "conv.planes",
    "conv.depthwise",
    "epilogue.registers",
    "epilogue.rows",
    "bands",
    "threads",
});
using Path = PathLog<path_names>::Path;

/// Elementwise kernels work on this many elements at a time, so that scratch stays in L1.
constexpr std::int64_t block_length = 512;

/// Up to so many terms, a sum in floats loses too little to be worth float64.
constexpr std::int64_t short_sum = 64;

/// One thread's part of some items. `number` is below `Workspace::shares_of` that work.
struct Share {
  std::int64_t first;
  std::int64_t end;
  int number;

  std::int64_t size() const { return end - first; }
};

/// What kernels need of their engine. A kernel plans and allocates, and leaves all reading and
/// writing to tasks. Those run at once; or, while a graph is compiled, on each of its calls. So a
/// task holds copies of what it needs, allocates nothing, and does not throw.
class Workspace {
 public:
  explicit Workspace(const CpuOptions& settings);

  Array allocate(const TensorSpec& spec);
  Array zeros(const TensorSpec& spec);
  /// Room for values of any type.
  template <class T>
  Array scratch(std::int64_t rows, std::int64_t count) {
    return allocate({{rows, count, sizeof(T)}, DType::boolean});
  }
  MemoryStats memory() const { return pool_.stats(); }
  BufferPool& pool() { return pool_; }

  void run(auto task) { tape_ != nullptr ? tape_->add(std::move(task)) : task(); }

  /// Into how many parts `count` items are split, if each reads `cost` elements.
  int shares_of(std::int64_t count, std::int64_t cost) const;
  /// A task that calls `work` for each part, on as many threads.
  void in_parallel(std::int64_t count, std::int64_t cost, auto work) {
    const int shares = shares_of(count, cost);
    if (shares > 1) paths.took("threads");
    run(ParallelTask<decltype(work)>{&threads_, count, shares, std::move(work)});
  }

  /// Whether it is a constant of a compiled graph, which packs those.
  bool is_weight(const Array& x) const { return tape_ != nullptr && tape_->is_weight(x); }
  /// What `derive` makes from `source` alone. From a weight, it does so once, if there is room.
  Array ahead(const Array& source, const std::function<Array()>& derive);
  /// Some of `x` where it lies, in a compiled graph. Elsewhere it would keep all of `x` alive.
  std::optional<Array> part_of(const Array& x, std::int64_t first, const Shape& shape);
  /// Puts on the tape what `kernels` do.
  void record(Tape* tape, const std::function<void()>& kernels);

  const CpuOptions options;
  const Routines& routines;
  const bool uses_dot_products;
  PathLog<path_names> paths;

 private:
  template <class Work>
  struct ParallelTask {
    void operator()() const {
      if (shares == 1) return run_share({0, count, 0});
      threads->run(shares, [this](int number) {
        run_share({count * number / shares, count * (number + 1) / shares, number});
      });
    }
    /// Out of line, so that each kernel's loops are optimised once, and not for each caller.
    [[gnu::noinline]] void run_share(Share share) const { work(share); }

    Threads* threads;
    std::int64_t count;
    int shares;
    Work work;
  };

  BufferPool pool_;
  Threads threads_;
  Tape* tape_ = nullptr;
};

using Args = Arguments<Memory>;
using Kernels = KernelTable<Workspace, Memory>;

}  // namespace lockstep::cpu
