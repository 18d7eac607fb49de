#pragma once

#include <memory>

#include <lockstep/engine.h>
#include <lockstep/fields.h>

namespace lockstep {

/// Sets of vector instructions. `baseline` is what the compiler was told to use: all of this
/// machine's under LOCKSTEP_NATIVE, and NEON on 64-bit Arm.
enum class Instructions : std::uint8_t { baseline, avx2, avx512 };
constexpr std::array<std::string_view, 3> enum_names(Instructions /*tag*/) {
  return {"baseline", "avx2", "avx512"};
}

/// The settings of a CPU engine. The names are those of `--set` and of a case's `config`.
struct CpuOptions {
  /// 0 for one on each core that the process may use.
  std::int64_t threads = 0;
  /// A thread is given no less work than this, counted in elements read.
  std::int64_t thread_work = 1 << 14;
  /// A product is made in bands of about this many elements, so that they stay in the cache.
  std::int64_t band_elements = 1 << 14;
  /// The most bytes of free buffers kept for reuse.
  std::int64_t pool_bytes = std::int64_t{256} << 20;
  /// The widest that it may use, of those that the processor has.
  Instructions instructions = Instructions::avx512;
  /// Whether products of bytes may use VNNI or Arm's dot product. They are exact either way.
  bool dot_products = true;

  /// Throws InvalidArgument for a value out of range.
  void validate() const;

  LOCKSTEP_FIELDS(threads, thread_work, band_elements, pool_bytes, instructions, dot_products)
};

/// An engine that computes with Eigen. Throws InvalidArgument for a bad setting.
std::shared_ptr<Engine> make_cpu_engine(const CpuOptions& options = {});
/// For the fuzzer, which varies the settings.
EngineFactory cpu_engine_factory();

}  // namespace lockstep
