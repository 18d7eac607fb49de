#pragma once

#include <any>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <lockstep/arithmetic.h>
#include <lockstep/memory.h>
#include <lockstep/op.h>
#include <lockstep/tensor.h>
#include <lockstep/thread_owner.h>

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
  /// Whether the engine runs the same programs whatever its value.
  bool keeps_programs = false;
  /// The ops that it matters to, if those are few. A case that sets it is likelier to have one.
  std::vector<std::string> ops = {};
};

/// What an engine can be held to about its memory.
struct MemoryPromises {
  /// Whether it counts live tensors, their logical bytes, and its buffers or textures in use.
  bool tensors = true;
  bool bytes = true;
  bool allocations = true;
  /// Whether a view's bytes count again, beside its source's.
  bool views = true;
  /// Whether it tells which allocations its tensors hold, and counts its other driver objects.
  bool itemised = true;
  /// Whether all of that still holds after it has refused a step.
  bool after_refusals = true;
};

/// What an engine promises under its settings. The checker holds it to that.
struct Promises {
  /// Operands and results of up to this many elements are never refused as too large.
  std::int64_t elements = Shape::max_size;
  /// Whether its functions are only as accurate as GLSL ES demands.
  bool glsl_bounds = false;
  /// An error that any `float32` result or fused op's sum may have, on top of its bound.
  double atol = 0;
  /// NaN, infinities, and floats so large or small that a product of two leaves the normal range.
  bool special_values = true;
  /// Those that `float32` arithmetic would get wrong.
  bool large_integers = true;
  /// Whether it refuses just the calls that the op table does.
  bool refuses_invalid = true;
  MemoryPromises memory;
  /// For storing a tensor, and for each op that has none of its own.
  Arithmetic arithmetic;
  std::map<std::string, Arithmetic, std::less<>> arithmetic_by_op;

  /// The op "" stands for storing a tensor.
  Arithmetic arithmetic_of(std::string_view op) const;
  /// The format in which the engine holds `float32` tensors.
  FloatFormat storage() const { return arithmetic.results; }
};

/// An engine's declaration of itself, under its settings.
struct EngineInfo {
  /// `cpu` or `gl`.
  std::string name;
  /// What it runs on, with the driver's version.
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
  /// Those that differ from their defaults.
  Dict settings;
  /// Whether it holds 2x2 elements in a texel, which reports then draw.
  bool packed = false;
  /// Whether it records compiled graphs, and does not just run their steps.
  bool compiles = false;
  /// Whether compiling a graph builds programs, which takes far longer than running a small one.
  bool builds_programs = false;
};

/// How often each kernel path was taken.
using PathCounts = std::map<std::string, std::int64_t, std::less<>>;

/// A valid call of an op, as an engine receives it.
struct Call {
  const Op& op;
  std::span<const Tensor> operands;
  const std::any& any_options;
  TensorSpec result;

  /// The op's options struct.
  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(any_options);
  }
};

struct GraphPlan;

/// For engines: the work of a compiled graph, noted down once.
class Replay {
 public:
  virtual ~Replay() = default;

  /// The plan's outputs, from its inputs.
  virtual std::vector<Tensor> run(std::span<const Tensor> inputs) = 0;
};

/// Is told what an engine does, for as long as it lives. It follows the engine's thread rule, and a
/// thread that destroys it against that rule ends the program.
class EngineObserver {
 public:
  explicit EngineObserver(std::shared_ptr<Engine> engine);
  EngineObserver(const EngineObserver&) = delete;
  EngineObserver& operator=(const EngineObserver&) = delete;
  virtual ~EngineObserver();  // NOLINT(bugprone-exception-escape)

  /// A valid call is about to run.
  virtual void starting(const Call& /*call*/) {}
  /// It has given its result, which the device may still be computing.
  virtual void ran(const Call& /*call*/, const Tensor& /*result*/) {}
  /// A tensor's values have been asked for.
  virtual void reading(const Tensor& /*tensor*/) {}
  /// The tensor of this id has gone, on the engine's own thread.
  virtual void released(std::uint64_t /*id*/) noexcept {}

 protected:
  /// The one that it observes.
  Engine& engine() const { return *engine_; }
  /// Throws ThreadError on a thread that does not own the engine. Call it before reading what the
  /// members above write.
  void check_thread() const;

 private:
  std::shared_ptr<Engine> engine_;
};

/// Runs ops on tensors, eagerly. An engine is always owned by a `shared_ptr`.
///
/// The thread rule: an engine belongs to the thread that made it, or for GL to the one that opened
/// its device. On any other, running an op, moving values or asking about memory throws
/// ThreadError. Any thread may copy and destroy handles, and look at shapes.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Its name, its device and its limits.
  virtual EngineInfo info() const = 0;
  /// Whether it has a kernel for the op.
  virtual bool supports(const Op& op) const = 0;

  /// A tensor with a copy of these values. Throws LimitError if it does not fit the device.
  Tensor upload(const HostTensor& values);
  /// The same, in full precision even where results are stored in less. It is for constants.
  Tensor upload_exactly(const HostTensor& values);
  /// From here on, `float32` uploads and results are held in this format, so that each value can
  /// have its own. Throws Unsupported for one that the engine lacks; only GL has `float16`.
  void set_storage(FloatFormat format);
  /// The same values, held in that format. A tensor that is held so already comes back as it is.
  Tensor stored(const Tensor& tensor);

  /// The one point through which every op runs. `options` holds the op's options struct.
  /// Throws OpError for an invalid call; after any error, nothing new is left allocated.
  Tensor run(const Op& op, std::span<const Tensor> operands, const std::any& options);
  /// The same, with attributes by name.
  Tensor run(const Op& op, std::span<const Tensor> operands, const Dict& attributes);
  /// Returns when all work so far has ended. Reading a tensor needs no such call.
  void wait();

  /// What is live, what is pooled, and the peak.
  MemoryStats memory() const;
  /// Starts `peak_bytes` again from what is live now.
  void reset_peak();
  /// The most bytes of free allocations to keep for reuse. Throws InvalidArgument below 0.
  void set_pool_limit(std::int64_t bytes);
  /// Gives every free allocation back to the system.
  void trim();

  /// The kernel paths taken since the last call of this.
  PathCounts take_paths();
  /// How many programs its device has built, for this engine or any other.
  virtual std::int64_t compiled_programs() const { return 0; }

  /// Gives the engine up, with every other on its device, to whichever thread uses one next.
  void release_thread();

 protected:
  /// Engines that share a device share its owner.
  explicit Engine(std::shared_ptr<ThreadOwner> owner = std::make_shared<ThreadOwner>())
      : owner_(std::move(owner)) {}

  // What an engine implements. Each is called on the owner's thread only.

  virtual Tensor store(const HostTensor& values) = 0;
  virtual Tensor store_exactly(const HostTensor& values) { return store(values); }
  /// False if it cannot.
  virtual bool change_storage(FloatFormat format) { return format == FloatFormat::float32; }
  virtual Tensor store_again(const Tensor& tensor) { return tensor; }
  virtual Tensor compute(const Call& call) = 0;
  /// Without a replay, a compiled graph runs step by step.
  virtual std::unique_ptr<Replay> record(GraphPlan& /*plan*/) { return nullptr; }
  virtual HostTensor download(const Tensor& tensor) = 0;
  /// By default it downloads at once.
  virtual std::unique_ptr<Transfer> start_download(const Tensor& tensor);
  virtual void finish() {}
  /// Called before another thread takes over.
  virtual void leave_thread() {}
  /// Every member of the statistics but `tensors`, which handles count themselves.
  virtual MemoryStats physical_memory() const = 0;
  virtual Pool& pool() = 0;
  virtual PathCounts take_path_counts() = 0;

  /// For an engine that wraps another.
  static Pool& pool_of(Engine& other) { return other.pool(); }

 private:
  friend class Compiled;
  friend class EngineObserver;
  friend class Readback;
  friend class Tensor;

  std::shared_ptr<ThreadOwner> owner_;
  std::vector<EngineObserver*> observers_;
  /// By the latest `set_storage`.
  std::optional<FloatFormat> chosen_storage_;
  std::uint64_t tensors_made_ = 0;
  std::atomic<std::int64_t> live_tensors_ = 0;
  std::atomic<std::int64_t> live_tensor_bytes_ = 0;
};

/// Makes a fresh engine under some settings, by the names of `--set`. It ignores those of others.
using EngineFactory = std::function<std::shared_ptr<Engine>(const Dict& settings)>;

}  // namespace lockstep
