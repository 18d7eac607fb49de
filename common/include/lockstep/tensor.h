#pragma once

#include <iosfwd>
#include <map>
#include <memory>

#include <lockstep/host_tensor.h>
#include <lockstep/memory.h>

namespace lockstep {

class Engine;
class Readback;

/// An immutable tensor on an engine. Copies are cheap and name the same tensor, which is released
/// with the last of them, on any thread. A tensor keeps its engine alive.
///
/// It does not convert to `bool`, so that `if (a == b)` cannot compile into something else.
class Tensor {
 public:
  /// No tensor: it stands for an optional operand that is left out.
  Tensor() = default;
  /// For engines. A tensor without elements needs no storage.
  Tensor(std::shared_ptr<Engine> engine, const TensorSpec& spec, std::shared_ptr<Storage> storage);

  /// Whether there is a tensor. If not, each other member throws InvalidArgument.
  bool has_value() const { return state_ != nullptr; }

  /// The shape and the dtype.
  const TensorSpec& spec() const;
  /// The size of each axis.
  const Shape& shape() const { return spec().shape; }
  /// The type of the elements.
  DType dtype() const { return spec().dtype; }
  /// The engine that holds it, and runs ops on it.
  Engine& engine() const;

  /// Waits for the values and copies them out.
  HostTensor read() const;
  /// Starts to copy them out, and returns at once.
  Readback read_async() const;
  /// The elements in row-major order. Throws InvalidArgument if `T` is not the dtype.
  template <Element T = float>
  std::vector<T> to_vector() const {
    return read().values<T>();
  }
  /// The only element. Throws InvalidArgument unless there is just one, of type `T`.
  template <Element T = float>
  T item() const {
    return read_one().values<T>()[0];
  }
  /// The same values on `engine`, copied through main memory unless they are there already.
  Tensor to(Engine& engine) const;
  Tensor to(const std::shared_ptr<Engine>& engine) const;

  /// A number that its copies share, and that no other tensor of its engine ever has.
  std::uint64_t id() const;
  /// For engines. It is null if there are no elements.
  const std::shared_ptr<Storage>& storage() const;

 private:
  struct State;
  const State& state() const;
  HostTensor read_one() const;

  std::shared_ptr<const State> state_;
};

/// Tensors by name, such as a model's weights.
using NamedTensors = std::map<std::string, Tensor>;

/// For engines: a copy to main memory that is under way.
class Transfer {
 public:
  virtual ~Transfer() = default;

  /// Whether `finish` would return without waiting.
  virtual bool is_done() = 0;
  /// Waits for the values. It is called once.
  virtual HostTensor finish() = 0;
};

/// The values of a tensor, on their way to main memory. It follows the engine's thread rule, and
/// does not need the tensor to live on.
class Readback {
 public:
  /// Whether `get` would return without waiting.
  bool is_ready() const;
  /// Waits for these values, though not for work that was started after them.
  const HostTensor& get() &;
  HostTensor get() && { return get(); }

 private:
  friend class Tensor;
  Readback(std::shared_ptr<Engine> engine, std::unique_ptr<Transfer> transfer);

  struct State;
  std::shared_ptr<State> state_;
};

/// Reads the tensor, and gives it as NumPy prints an array.
std::string to_string(const Tensor& tensor);
/// Writes `to_string(tensor)`.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace lockstep
