#pragma once

#include "fuzz/backends/adapter/adapter.h"
#include "fuzz/backends/adapter/declaration.h"

namespace lockstep::fuzz {

/// An adapter that has said hello, with what it declared.
class Connection {
 public:
  /// Starts the shell command. `given` holds wherever a case does not say otherwise. If one of
  /// `others` has the engine's name, this one gets a number too. Throws DeviceError if it cannot
  /// start, and InvalidArgument for a setting that it does not have.
  Connection(const std::string& command, Dict given, const Backends& others);

  /// Starts the adapter again, if it has died.
  Adapter& running();
  /// The adapter's own settings for a case. Throws Refused for one that it lacks.
  Dict settings_for(const Case& test_case) const;

 private:
  Declaration start();

  std::string command_;
  Adapter adapter_;
  Dict settings_;

 public:
  Declaration declared;
};

/// What the backends for both protocols have in common.
class AdapterBackend : public Backend {
 public:
  explicit AdapterBackend(std::unique_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  const std::string& name() const override { return declared().info.name; }
  EngineInfo describe(const Dict& /*settings*/) override { return declared().info; }
  bool is_slow() const override { return true; }
  std::string language() const override { return declared().language; }

 protected:
  const Declaration& declared() const { return connection_->declared; }

  std::unique_ptr<Connection> connection_;
};

}  // namespace lockstep::fuzz
