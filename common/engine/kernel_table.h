#pragma once

// The plumbing between the Engine interface and an engine's kernels.

#include <unordered_map>

#include <lockstep/engine.h>

#include "common/base/collect.h"
#include "common/ops/axes.h"
#include "common/ops/chain.h"
#include "common/ops/window.h"

namespace lockstep {

/// A tensor as kernels see it: an engine's own storage type, and no handle to count.
template <class Store>
struct View {
  static View of(const Tensor& tensor) {
    return {tensor.shape(), tensor.dtype(), std::static_pointer_cast<Store>(tensor.storage())};
  }

  TensorSpec spec() const { return {shape, dtype}; }
  /// The same storage under another shape. The caller knows that the layout allows it.
  View as(const Shape& other) const { return {other, dtype, storage}; }

  Shape shape;
  DType dtype = DType::float32;
  /// Null if there are no elements.
  std::shared_ptr<Store> storage;
};

/// A call whose operands are views. Its result always has elements; its operands may not.
template <class Store>
struct Arguments : Call {
  View<Store> operator[](std::size_t index) const { return View<Store>::of(operands[index]); }

  std::optional<View<Store>> optional(std::size_t index) const {
    if (index >= operands.size() || !operands[index].has_value()) return std::nullopt;
    return (*this)[index];
  }

  std::vector<View<Store>> all() const { return collect<View<Store>>(operands, View<Store>::of); }

  /// The shape that the op's options go with.
  Shape image_shape() const {
    return takes_planes ? permuted(operands[0].shape(), nchw_to_nhwc()) : operands[0].shape();
  }

  /// In a compiled graph, what follows a product. Its first operand is that product, and is missing
  /// from `chained`.
  const Chain* chain = nullptr;
  std::span<const Tensor> chained;
  /// For a `conv2d` on `nhwc`: its image alone has been left in `nchw`.
  bool takes_planes = false;
};

template <class Context, class Store>
using KernelTable =
    std::unordered_map<std::string_view,
                       std::function<View<Store>(Context&, const Arguments<Store>&)>>;

/// Counts the kernel paths that an engine takes, of those in the array `Names`.
template <const auto& Names>
class PathLog {
 public:
  /// A name that is not among them does not compile.
  struct Path {
    consteval Path(const char* name) {
      while (Names.at(index) != name) ++index;
    }

    std::size_t index = 0;
  };

  static std::vector<std::string> names() { return {Names.begin(), Names.end()}; }

  void took(Path path) { ++counts_[path.index]; }

  PathCounts take() {
    PathCounts taken;
    for (std::size_t i = 0; i < Names.size(); ++i) {
      if (counts_[i] > 0) taken.emplace(Names[i], std::exchange(counts_[i], 0));
    }
    return taken;
  }

 private:
  std::array<std::int64_t, Names.size()> counts_{};
};

}  // namespace lockstep
