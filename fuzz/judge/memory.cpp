#include "fuzz/judge/memory.h"

#include "common/text.h"

namespace lockstep::fuzz {

std::optional<std::string> memory_complaint(const MemorySample& before, const MemorySample& now,
                                            const Usage& implied) {
  const Usage tensors = now.stats.tensors - before.stats.tensors;
  if (tensors != implied) {
    return fmt::format("{} tensors of {} bytes are live, but the program implies {} of {} bytes",
                       tensors.count, tensors.bytes, implied.count, implied.bytes);
  }
  // Handles count themselves, so only this can show a temporary that was kept.
  const Usage live = now.stats.live - before.stats.live;
  if (live != now.held) {
    return fmt::format(
        "{} allocations of {} bytes are live, but the live tensors hold {} of {} bytes", live.count,
        live.bytes, now.held.count, now.held.bytes);
  }
  if (now.stats.driver_objects != before.stats.driver_objects) {
    return fmt::format("driver objects that hold no tensor went from {} to {}",
                       before.stats.driver_objects, now.stats.driver_objects);
  }
  return std::nullopt;
}

}  // namespace lockstep::fuzz
