#pragma once

#include <any>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <lockstep/memory.h>
#include <lockstep/op.h>
#include <lockstep/tensor.h>

namespace lockstep {

/// A size along an axis at which an engine changes what it does. The fuzzer aims at each.
struct Threshold {
  std::string name;
  std::int64_t size = 0;
};

/// A setting that the fuzzer should vary, with values that this device accepts.
struct Variation {
  std::string setting;
  List values;
  /// The share of cases that should set it.
  double share = 0.15;
};

/// What an engine promises under its settings. The judge holds it to that.
struct Promises {
  /// Operands and results of up to this many elements are never refused as too large.
  std::int64_t elements = Shape::max_size;
  /// Whether `float32` tensors are held in half precision.
  bool half_storage = false;
};

/// An engine's declaration of itself, under its settings.
struct EngineInfo {
  std::string name;
  std::string device;
  /// The kernel paths that it can take.
  std::vector<std::string> paths;
  std::vector<Threshold> thresholds;
  std::vector<Variation> variations;
  Promises promises;
  /// Whether it runs on a real GPU.
  bool hardware = false;
  /// What stays of `device` when its driver is updated. If empty, it is all of `device`.
  std::string model;
};

/// How often each kernel path was taken.
using PathCounts = std::map<std::string, std::int64_t, std::less<>>;

/// A valid call of an op, as an engine receives it.
struct Call {
  const Op& op;
  std::span<const Tensor> operands;
  const std::any& any_options;
  TensorSpec result;

  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(any_options);
  }
};

/// Runs ops on tensors, eagerly. An engine is always owned by a `shared_ptr`, and it and its
/// tensors belong to one thread.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual EngineInfo info() const = 0;
  virtual bool supports(std::string_view op) const = 0;

  virtual Tensor upload(const HostTensor& values) = 0;

  /// The one point through which every op runs. `options` holds the op's options struct.
  /// Throws OpError for an invalid call; after any error, nothing new is left allocated.
  Tensor run(const Op& op, std::span<const Tensor> operands, const std::any& options);
  /// The same, with attributes by name.
  Tensor run(const Op& op, std::span<const Tensor> operands, const Dict& attributes);

  /// Returns when all work so far has ended. Reading a tensor needs no such call.
  virtual void wait() {}

  MemoryStats memory() const;
  /// Starts `peak_bytes` again from what is live now.
  virtual void reset_peak() = 0;
  /// The paths taken since the last call of this.
  virtual PathCounts take_paths() = 0;
  /// How many programs its device has built, for this engine or any other.
  virtual std::int64_t compiled_programs() const { return 0; }

 protected:
  virtual Tensor compute(const Call& call) = 0;
  virtual HostTensor download(const Tensor& tensor) = 0;
  /// Every member of the statistics but `tensors`, which handles count themselves.
  virtual MemoryStats physical_memory() const = 0;

 private:
  friend class Tensor;

  Usage tensors_;
};

}  // namespace lockstep
