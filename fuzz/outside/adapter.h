#pragma once

#include <lockstep/error.h>
#include <lockstep/value.h>

#include "fuzz/process/process.h"

namespace lockstep::fuzz {

/// The adapter has died, or has broken the protocol.
class AdapterLost : public Error {
 public:
  using Error::Error;
};

/// Somebody else's process, which answers each line of JSON with one of its own. If it hangs, so
/// does the caller: a worker's supervisor sees to that.
class Adapter {
 public:
  /// `command` is for the shell.
  explicit Adapter(std::string command) : command_(std::move(command)) {}

  bool is_running() const { return process_.has_value(); }
  /// Starts the process, and gives its reply to `hello`. Throws AdapterLost.
  Dict start();
  /// Throws AdapterLost. A reply may be as long as a tensor of `data_bytes` needs, and a good deal
  /// more.
  Dict ask(const Dict& request, std::int64_t data_bytes = 0);
  /// Ends the process, and throws AdapterLost.
  [[noreturn]] void give_up(const std::string& cause);

 private:
  Dict exchange(const Dict& request, std::int64_t data_bytes);
  void expect_silence();

  std::string command_;
  /// Kills its process group, which is the adapter's, once its input ends. That happens however
  /// this process does, so nothing that the adapter has started is left behind.
  std::optional<Process> guard_;
  std::optional<Process> process_;
};

}  // namespace lockstep::fuzz
