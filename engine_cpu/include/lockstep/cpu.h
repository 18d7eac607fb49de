#pragma once

#include <memory>

#include <lockstep/engine.h>
#include <lockstep/fields.h>

namespace lockstep {

/// The settings of a CPU engine. The names are those of `--set` and of a case's `config`.
struct CpuOptions {
  /// 0 for one on each core that the process may use.
  std::int64_t threads = 0;
  /// A thread is given no less work than this, counted in elements read.
  std::int64_t thread_work = 1 << 16;
  /// A product is made in bands of about this many elements, so that they stay in the cache.
  std::int64_t band_elements = 1 << 17;
  /// The most bytes of free buffers kept for reuse.
  std::int64_t pool_bytes = std::int64_t{256} << 20;

  /// Throws InvalidArgument for a value out of range.
  void validate() const;

  LOCKSTEP_FIELDS(threads, thread_work, band_elements, pool_bytes)
};

/// An engine that computes with Eigen. Throws InvalidArgument for a bad setting.
std::shared_ptr<Engine> make_cpu_engine(const CpuOptions& options = {});
/// For the fuzzer, which varies the settings.
EngineFactory cpu_engine_factory();

}  // namespace lockstep
