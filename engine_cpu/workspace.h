#pragma once

#include <cstddef>

#include "common/kernel_table.h"

namespace lockstep::cpu {

/// Aligned, uninitialised memory that the ledger knows about.
class Buffer final : public Storage {
 public:
  /// Throws OutOfMemory.
  Buffer(Ledger& ledger, std::int64_t bytes);
  ~Buffer() override;

  std::int64_t bytes() const override { return bytes_; }
  void* data() const { return data_; }

 private:
  Ledger& ledger_;
  std::int64_t bytes_;
  void* data_;
};

/// Dense and row-major.
using Array = View<Buffer>;

template <class T>
T* data(const Array& array) {
  return array.storage ? static_cast<T*>(array.storage->data()) : nullptr;
}

enum class Path : std::uint8_t {
  elementwise_dense,
  elementwise_broadcast,
  reduce_rows,
  reduce_columns,
  matmul_gemm,
  conv_pointwise,
  conv_im2col,
};
constexpr auto enum_names(Path /*tag*/) {
  return std::to_array<std::string_view>({"elementwise.dense", "elementwise.broadcast",
                                          "reduce.rows", "reduce.columns", "matmul.gemm",
                                          "conv.pointwise", "conv.im2col"});
}

/// Elementwise kernels work on this many elements at a time, so that scratch stays in L1.
constexpr std::int64_t block_length = 1024;

/// What kernels need of their engine.
struct Workspace {
  Array allocate(const TensorSpec& spec);
  Array zeros(const TensorSpec& spec);

  Ledger ledger;
  PathLog<Path> paths;
};

using Args = Arguments<Buffer>;
using Kernels = KernelTable<Workspace, Buffer>;

}  // namespace lockstep::cpu
