#pragma once

#include <lockstep/engine.h>

namespace lockstep {

/// Notes every op, read and release on an engine for as long as it lives, to make a case file of
/// them. `lockstep check` then names the first step that is wrong, and `lockstep shrink` cuts the
/// case down.
///
/// A tensor that no recorded op has made becomes an input, and is read when it is first used. So
/// does the result of a custom kernel, which `lockstep` could not run.
class Recorder final : private EngineObserver {
 public:
  explicit Recorder(std::shared_ptr<Engine> engine);
  ~Recorder() override;

  /// Writes what has happened so far, with the engine's settings. Large inputs go to .npy files in
  /// a folder beside it. Throws FileError, or InvalidArgument if no op has run, or too many for a
  /// case.
  void save(const std::string& path) const;

 private:
  void ran(const Call& call, const Tensor& result) override;
  void reading(const Tensor& tensor) override;
  void released(std::uint64_t id) noexcept override;

  struct Recording;
  std::unique_ptr<Recording> recording_;
};

}  // namespace lockstep
