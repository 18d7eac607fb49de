#pragma once

#include <chrono>

#include <lockstep/engine.h>

namespace lockstep {

/// All calls of one op on operands of the same shapes.
struct KernelProfile {
  std::string op;
  /// `float32[2,3], float32[3,4]`
  std::string operands;
  /// The kernel paths that they took, and how often.
  PathCounts paths;
  std::int64_t calls = 0;
  /// From the start of each call until the device had finished it, compiling included.
  double seconds = 0;
};

/// Times each op of an engine for as long as it lives. It waits for the device around each, which
/// slows the whole down, and it takes the counts that `Engine::take_paths` would give.
class Profiler final : private EngineObserver {
 public:
  explicit Profiler(std::shared_ptr<Engine> engine) : EngineObserver(std::move(engine)) {}

  /// The slowest first.
  std::vector<KernelProfile> kernels() const;
  /// The same, as a table.
  std::string table() const;

 private:
  void starting(const Call& call) override;
  void ran(const Call& call, const Tensor& result) override;

  std::chrono::steady_clock::time_point start_;
  std::map<std::pair<std::string, std::string>, KernelProfile> kernels_;
};

}  // namespace lockstep
