#pragma once

#include "fuzz/backends/adapter/declaration.h"
#include "fuzz/backends/process.h"
#include "fuzz/backends/tracing.h"

namespace lockstep::fuzz {

/// Somebody else's process, which answers each line of JSON with one of its own. If it hangs, so
/// does the caller: a worker's supervisor sees to that. If it dies or breaks the protocol, a call
/// throws Refused, as a crash.
class Adapter {
 public:
  /// Starts the shell command. `given` holds wherever a case does not say otherwise. If one of
  /// `others` has the engine's name, this one gets a number too. Throws DeviceError if it cannot
  /// start, and InvalidArgument for a setting that it does not have.
  Adapter(std::string command, Dict given, const Backends& others);

  const Declaration& declared() const { return declared_; }
  /// The adapter's own settings for a case. Throws Refused for one that it lacks.
  Dict settings_for(const Case& test_case) const;
  bool is_running() const { return process_.has_value(); }
  /// Starts the process again, if it has died.
  Adapter& running();
  /// A reply may be as long as a tensor of `data_bytes` needs, and a good deal more. `raw` follows
  /// the request's line.
  Dict ask(const Dict& request, std::int64_t data_bytes = 0, std::string_view raw = {});
  /// Calls `read`, and gives up on the reply to `request` if that throws InvalidArgument.
  void read_reply(const Dict& request, const std::function<void()>& read);

 private:
  Declaration start();
  Dict exchange(const Dict& request, std::int64_t data_bytes, std::string_view raw = {});
  void expect_silence();
  /// Ends the process, and throws.
  [[noreturn]] void give_up(const std::string& cause);

  std::string command_;
  Dict settings_;
  /// Kills its process group, which is the adapter's, once its input ends. That happens however
  /// this process does, so nothing that the adapter has started is left behind.
  std::optional<Process> guard_;
  std::optional<Process> process_;
  Declaration declared_ = start();
};

/// What the backends for both protocols have in common.
class AdapterBackend : public Backend {
 public:
  explicit AdapterBackend(std::unique_ptr<Adapter> adapter) : adapter_(std::move(adapter)) {}

  const std::string& name() const override { return declared().info.name; }
  EngineInfo describe(const Dict& /*settings*/) override { return declared().info; }
  bool is_slow() const override { return true; }
  std::string language() const override { return declared().language; }

 protected:
  const Declaration& declared() const { return adapter_->declared(); }

  std::unique_ptr<Adapter> adapter_;
};

/// The backend for an adapter of protocol 1, which runs one op at a time.
std::shared_ptr<Backend> make_op_adapter(std::unique_ptr<Adapter> adapter);

std::string to_base64(std::string_view bytes);
/// Throws InvalidArgument.
std::string from_base64(std::string_view text);
/// From the `error` of a reply. Throws InvalidArgument.
Refusal refusal_from(const Dict& error);

}  // namespace lockstep::fuzz
