#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <lockstep/shape.h>

namespace lockstep {

/// A dense row-major array in ordinary memory: what engines take in and give back.
class HostTensor {
 public:
  /// All zeros.
  explicit HostTensor(const TensorSpec& spec = {});

  /// Throws InvalidArgument unless there is one value for each element.
  template <Element T>
  HostTensor(const Shape& shape, std::span<const T> values)
      : HostTensor({shape, dtype_of<T>}, std::as_bytes(values)) {}
  template <Element T>
  HostTensor(const Shape& shape, std::initializer_list<T> values)
      : HostTensor(shape, std::span(values.begin(), values.end())) {}

  /// Over `spec.bytes()` aligned bytes that never change, such as those of a mapped file. Copies of
  /// the tensor share them, and so does the CPU engine. A tensor copies them before it is written
  /// to.
  static HostTensor sharing(const TensorSpec& spec, std::shared_ptr<const std::byte> bytes);
  /// Null if the tensor has bytes of its own.
  std::shared_ptr<const std::byte> shared_bytes() const { return is_shared() ? shared_ : nullptr; }

  /// Its shape and dtype, together and apart, and the number of its elements.
  const TensorSpec& spec() const { return spec_; }
  const Shape& shape() const { return spec_.shape; }
  DType dtype() const { return spec_.dtype; }
  std::int64_t elements() const { return std::ssize(bytes()) / size_of(spec_.dtype); }

  /// The elements. Throws InvalidArgument if `T` is not the dtype.
  template <Element T>
  std::span<const T> values() const& {
    check_dtype(dtype_of<T>);
    return {reinterpret_cast<const T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  template <Element T>
  std::span<T> values() & {
    check_dtype(dtype_of<T>);
    return {reinterpret_cast<T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  /// A temporary gives a copy, so that `for (float value : x.read().values<float>())` is safe.
  template <Element T>
  std::vector<T> values() && {
    const std::span<const T> all = std::as_const(*this).template values<T>();
    return {all.begin(), all.end()};
  }
  /// The elements as they lie in memory; a `bool` is one byte, 0 or 1.
  std::span<const std::byte> bytes() const& {
    return is_shared() ? std::span(shared_.get(), shared_size_) : std::span(bytes_);
  }
  std::span<std::byte> bytes() & { return own_bytes(); }
  std::vector<std::byte> bytes() && { return std::move(own_bytes()); }

  /// The element at a flat index. A double holds every dtype exactly. Throws InvalidArgument
  /// if there is none.
  double at(std::int64_t index) const;
  /// Rounds to `float32`; throws InvalidArgument for what an `int32` or `bool` cannot hold.
  void set(std::int64_t index, double value);

  /// Bit for bit: a NaN equals the same NaN, and -0 is not 0.
  bool operator==(const HostTensor& other) const;

 private:
  HostTensor(const TensorSpec& spec, std::span<const std::byte> bytes);
  bool is_shared() const { return shared_ && bytes_.empty(); }
  std::vector<std::byte>& own_bytes() {
    if (is_shared()) unshare();
    return bytes_;
  }
  void unshare();
  void check_dtype(DType wanted) const;
  std::size_t offset_of(std::int64_t index, std::size_t size) const;

  TensorSpec spec_;
  std::vector<std::byte> bytes_;
  /// It is kept after a write, so that an earlier span does not dangle.
  std::shared_ptr<const std::byte> shared_;
  std::size_t shared_size_ = 0;
};

/// As NumPy prints an array: aligned, and with the middle left out above 1,000 elements.
std::string to_string(const HostTensor& tensor);
/// Writes `to_string(tensor)`.
std::ostream& operator<<(std::ostream& out, const HostTensor& tensor);

}  // namespace lockstep
