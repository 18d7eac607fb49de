#pragma once

// The reference's own indexing. It shares no shape, index or broadcast code with the engines, so
// that a mistake there cannot be made twice.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <lockstep/allowed.h>
#include <lockstep/host_tensor.h>

namespace lockstep::fuzz {

/// Coordinates, or sizes. Negative positions count from the end.
class Index {
 public:
  Index() = default;
  Index(std::initializer_list<std::int64_t> entries) : Index(entries.begin(), entries.end()) {}
  template <std::input_iterator Iterator>
  Index(Iterator first, Iterator last) {
    while (first != last) push(*first++);
  }

  /// The number of entries.
  int rank() const { return rank_; }
  std::int64_t& operator[](std::int64_t at) { return entries_.at(at < 0 ? at + rank_ : at); }
  std::int64_t operator[](std::int64_t at) const { return entries_.at(at < 0 ? at + rank_ : at); }
  const std::int64_t* begin() const { return entries_.data(); }
  const std::int64_t* end() const { return entries_.data() + rank_; }

  /// Adds an entry at the end.
  void push(std::int64_t entry) { entries_.at(rank_++) = entry; }
  /// A copy with one entry changed.
  Index with(std::int64_t at, std::int64_t entry) const {
    Index changed = *this;
    changed[at] = entry;
    return changed;
  }
  /// The entries from `first` up to `last`.
  Index part(int first, int last) const { return {begin() + first, begin() + last}; }
  /// These entries, and then those.
  Index followed_by(const Index& more) const {
    Index both = *this;
    for (const std::int64_t entry : more) both.push(entry);
    return both;
  }
  /// For sizes, the number of elements.
  std::int64_t product() const {
    std::int64_t count = 1;
    for (const std::int64_t size : *this) count *= size;
    return count;
  }

 private:
  std::array<std::int64_t, 8> entries_{};
  int rank_ = 0;
};

/// Calls `visit` with every index within `sizes`, in row-major order.
void for_each_index(const Index& sizes, auto visit) {
  Index at = sizes;
  for (int axis = 0; axis < at.rank(); ++axis) at[axis] = 0;
  for (std::int64_t left = sizes.product(); left > 0; --left) {
    visit(std::as_const(at));
    for (int axis = at.rank() - 1; axis >= 0 && ++at[axis] == sizes[axis]; --axis) at[axis] = 0;
  }
}

/// The row-major position of an element.
inline std::int64_t flat_index(const Index& at, const Index& sizes) {
  std::int64_t flat = 0;
  for (const std::int64_t* coordinate = at.begin(); const std::int64_t size : sizes)
    flat = flat * size + *coordinate++;
  return flat;
}

/// The sizes that both broadcast to.
inline Index broadcast_sizes(const Index& a, const Index& b) {
  Index sizes = a.rank() >= b.rank() ? a : b;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    sizes[-back] = a[-back] == 1 ? b[-back] : a[-back];
  }
  return sizes;
}

/// Reads as a `std::vector<double>`. The floats of a tensor with shared bytes stay where they are,
/// and each is widened as it is read, so a large weight needs no copy of twice its size.
class Float64s {
 public:
  using value_type = double;

  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = double;
    using difference_type = std::ptrdiff_t;
    using pointer = const double*;
    using reference = double;

    Iterator() = default;
    Iterator(const Float64s& all, std::size_t position) : all_(&all), position_(position) {}

    double operator*() const { return (*all_)[position_]; }
    Iterator& operator++() {
      ++position_;
      return *this;
    }
    Iterator operator++(int) { return {*all_, position_++}; }
    bool operator==(const Iterator& other) const { return position_ == other.position_; }

   private:
    const Float64s* all_ = nullptr;
    std::size_t position_ = 0;
  };

  Float64s(std::vector<double> values = {}) : own_(std::move(values)) {}
  explicit Float64s(const HostTensor& tensor);

  std::size_t size() const { return shared_ ? floats_.size() : own_.size(); }
  bool empty() const { return size() == 0; }
  double operator[](std::size_t flat) const { return shared_ ? floats_[flat] : own_[flat]; }
  /// Throws std::out_of_range beyond the last.
  double at(std::size_t flat) const {
    return shared_ && flat < floats_.size() ? floats_[flat] : own_.at(flat);
  }
  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }

  // Each of these widens all the values.

  operator const std::vector<double>&() const;
  const double* data() const { return static_cast<const std::vector<double>&>(*this).data(); }
  std::vector<double>& to_edit();

 private:
  struct Shared;

  std::vector<double> own_;
  std::shared_ptr<Shared> shared_;
  std::span<const float> floats_;
};

/// An operand's values in float64.
struct Operand {
  /// Floats smaller than `flush_below` become zeros.
  explicit Operand(const HostTensor& tensor, double flush_below = 0);
  /// For a value that went unseen: what each element may be.
  Operand(const Index& extent, DType type, std::vector<Allowed> elements);

  int rank() const { return sizes.rank(); }
  /// One element. Throws std::out_of_range beyond the last.
  double at(const Index& index) const { return values.at(flat_index(index, sizes)); }
  /// The element that broadcasts to `index`.
  double broadcast(const Index& index) const { return values.at(place_for(index)); }
  /// Its row-major position.
  std::int64_t place_for(const Index& index) const {
    std::int64_t flat = 0;
    // An axis beyond those of the index has size 1.
    const int shared = std::min(rank(), index.rank());
    const std::int64_t* coordinate = index.end() - shared;
    for (const std::int64_t* size = sizes.end() - shared; size != sizes.end(); ++size, ++coordinate)
      flat = flat * *size + (*size == 1 ? 0 : *coordinate);
    return flat;
  }

  /// What the element at a row-major position may be, and the one that broadcasts to `index`.
  Allowed operator[](std::int64_t flat) const {
    return ranges.empty() ? values.at(flat) : ranges.at(flat);
  }
  Allowed operator()(const Index& index) const { return (*this)[place_for(index)]; }

  Index sizes;
  DType dtype;
  /// The true ones.
  Float64s values;
  /// Empty if the engine had just those.
  std::vector<Allowed> ranges;
};

/// The operands of a step; null where one is left out.
class Operands {
 public:
  Operands(const std::vector<const HostTensor*>& tensors, double flush_below);
  explicit Operands(std::vector<std::shared_ptr<const Operand>> operands)
      : operands_(std::move(operands)) {}

  std::size_t size() const { return operands_.size(); }
  const Operand& operator[](std::size_t index) const {
    return operands_.at(index) ? *operands_[index] : throw std::bad_optional_access();
  }
  /// Null if it is left out.
  const Operand* optional(std::size_t index) const {
    return index < size() ? operands_[index].get() : nullptr;
  }
  /// The same values, each taken for a `float32`.
  Operands as_floats() const;
  /// The same, with zeros for the floats smaller than `below`.
  Operands flushed(double below) const;
  /// Whether none has ranges.
  bool are_exact() const;
  /// The same, with ranges for the floats that `format` cannot hold.
  Operands rounded_to(FloatFormat format) const;

  /// For the sums of the op that takes them.
  Summing summing;

 private:
  Operands each(const std::function<void(Operand&)>& change) const;

  std::vector<std::shared_ptr<const Operand>> operands_;
};

}  // namespace lockstep::fuzz
