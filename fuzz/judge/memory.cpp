#include "fuzz/judge/memory.h"

#include "common/text.h"

namespace lockstep::fuzz {
namespace {

std::optional<std::string> complaint_within(const Counting& counting, const Usage& tensors,
                                            std::int64_t allocations, const Usage& implied) {
  if (counting.tensors && tensors.count != implied.count)
    return fmt::format("{} tensors are live, but the program implies {}", tensors.count,
                       implied.count);
  // Without views, a result may hold a source of any size, so only the end can be told.
  if (counting.bytes && (counting.views || implied.count == 0) && tensors.bytes != implied.bytes)
    return fmt::format("{} bytes are live, but the program implies {}", tensors.bytes,
                       implied.bytes);
  if (counting.allocations && allocations > implied.count)
    return fmt::format("{} allocations are live, for only {} tensors", allocations, implied.count);
  return std::nullopt;
}

}  // namespace

std::optional<std::string> memory_complaint(const MemorySample& before, const MemorySample& now,
                                            const Usage& implied,
                                            const std::optional<Counting>& counting) {
  const Usage tensors = now.stats.tensors - before.stats.tensors;
  if (counting)
    return complaint_within(*counting, tensors, now.stats.live.count - before.stats.live.count,
                            implied);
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
