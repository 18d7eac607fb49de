#pragma once

// The plumbing between the Engine interface and an engine's kernels.

#include <functional>
#include <unordered_map>

#include <lockstep/engine.h>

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

  std::vector<View<Store>> all() const {
    std::vector<View<Store>> views;
    views.reserve(operands.size());
    for (const Tensor& operand : operands) views.push_back(View<Store>::of(operand));
    return views;
  }
};

template <class Context, class Store>
using KernelTable =
    std::unordered_map<std::string_view,
                       std::function<View<Store>(Context&, const Arguments<Store>&)>>;

/// Counts an engine's kernel paths. `Path` is an enum with `enum_names`.
template <NamedEnum Path>
class PathLog {
 public:
  static std::vector<std::string> names() { return {all.begin(), all.end()}; }

  void took(Path path) { ++counts_[static_cast<std::size_t>(path)]; }

  PathCounts take() {
    PathCounts taken;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (counts_[i] > 0) taken.emplace(all[i], std::exchange(counts_[i], 0));
    }
    return taken;
  }

 private:
  static constexpr auto all = enum_names(Path{});

  std::array<std::int64_t, all.size()> counts_{};
};

}  // namespace lockstep
