#include "fuzz/backends/adapter/connection.h"

#include "common/base/text.h"

namespace lockstep::fuzz {

Connection::Connection(const std::string& command, Dict given, const Backends& others)
    : command_(command), adapter_(command), settings_(std::move(given)), declared(start()) {
  within("--set", [&] { declared.settings_from(settings_); });
  std::string& name = declared.info.name;
  const std::string stem = name;
  for (int number = 2; std::ranges::count(others, name, &Backend::name) > 0; ++number)
    name = fmt::format("{} {}", stem, number);
}

Declaration Connection::start() {
  try {
    return Declaration(adapter_.start());
  } catch (const Error& error) {
    throw DeviceError(
        fmt::format("exec:{} could not start: {}", printable(command_), error.what()));
  }
}

Adapter& Connection::running() {
  if (!adapter_.is_running()) start();
  return adapter_;
}

Dict Connection::settings_for(const Case& test_case) const {
  try {
    return declared.settings_from(settings_.overlaid(test_case.settings));
  } catch (const InvalidArgument& error) {
    throw Refused(Refusal::Reason::unsupported, error.what());  // It may be another adapter's case.
  }
}

}  // namespace lockstep::fuzz
