#pragma once

#include "fuzz/backends/process.h"
#include "fuzz/backends/tracing.h"

namespace lockstep::fuzz {

/// Somebody else's process, which answers each line of JSON with one of its own. If it hangs, so
/// does the caller: a worker's supervisor sees to that. If it dies or breaks the protocol, a call
/// throws Refused, as a crash.
class Adapter {
 public:
  /// `command` is for the shell.
  explicit Adapter(std::string command) : command_(std::move(command)) {}

  bool is_running() const { return process_.has_value(); }
  /// Starts the process, and gives its reply to `hello`.
  Dict start();
  /// A reply may be as long as a tensor of `data_bytes` needs, and a good deal
  /// more.
  Dict ask(const Dict& request, std::int64_t data_bytes = 0);
  /// Calls `read`, and gives up on the reply to `request` if that throws InvalidArgument.
  void read_reply(const Dict& request, const std::function<void()>& read);
  /// Ends the process, and throws.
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

std::string to_base64(std::string_view bytes);
/// Throws InvalidArgument.
std::string from_base64(std::string_view text);
/// From the `error` of a reply. Throws InvalidArgument.
Refusal refusal_from(const Dict& error);

/// `dtype` and `shape`.
Dict spec_to_json(const TensorSpec& spec);
/// Those, and `data` as base64 of the little-endian elements, which keeps every bit.
Dict tensor_to_json(const HostTensor& tensor);
/// Throws InvalidArgument.
HostTensor tensor_from_json(const Dict& json);

}  // namespace lockstep::fuzz
