#pragma once

// What passes between a supervisor and its workers. Both ends are the same program, so this is no
// format that must last.

#include <atomic>

#include "fuzz/backends/process.h"
#include "fuzz/case/case.h"

namespace lockstep::fuzz {

struct Message {
  Dict body;
  std::optional<Case> test_case;
};

/// A line of JSON, and then each listed input as a .npy file, which keeps every bit.
bool send(Channel& channel, const Message& message);
std::optional<Message> receive(Channel& channel, const Channel::Idle& idle = {});

/// Where a worker is, in memory that outlives it.
struct Heartbeat {
  /// Maps the memory behind `file`, which it gives its size.
  static std::shared_ptr<Heartbeat> in(const Descriptor& file);

  std::atomic<std::int64_t> index;
  /// A position in the list of engines, or -1 while the harness itself is at work.
  std::atomic<std::int32_t> engine;
  std::atomic<std::int32_t> step;
  std::atomic<std::uint64_t> beats;
};

}  // namespace lockstep::fuzz
