#pragma once

#include <memory>

#include <lockstep/host_tensor.h>

namespace lockstep {

class Engine;

/// One allocation of an engine. Views share it.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Physical bytes, padding included.
  virtual std::int64_t bytes() const = 0;
};

/// A handle to an immutable tensor on an engine. Copies are cheap and name the same tensor, which
/// is released with the last of them. A tensor keeps its engine alive.
class Tensor {
 public:
  /// No tensor: it stands for an optional operand that is left out.
  Tensor() = default;
  /// For engines. A tensor without elements needs no storage.
  Tensor(std::shared_ptr<Engine> engine, const TensorSpec& spec, std::shared_ptr<Storage> storage);

  explicit operator bool() const { return state_ != nullptr; }

  // Each of these throws InvalidArgument if there is no tensor.

  const TensorSpec& spec() const;
  const Shape& shape() const { return spec().shape; }
  DType dtype() const { return spec().dtype; }
  Engine& engine() const;
  const std::shared_ptr<Storage>& storage() const;
  /// Waits for the values and copies them out.
  HostTensor read() const;

 private:
  struct State;
  const State& state() const;

  std::shared_ptr<const State> state_;
};

}  // namespace lockstep
