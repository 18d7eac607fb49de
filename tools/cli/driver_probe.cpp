#include <sys/resource.h>
#include <unistd.h>

#include "common/formats/json.h"
#include "fuzz/backends/process.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {

ExitStatus ProbeCommand::run() const {
  const rlimit no_cores{};
  setrlimit(RLIMIT_CORE, &no_cores);
  fuzz::Channel channel{fuzz::Descriptor(STDIN_FILENO)};
  const auto say = [&](const Value& value) { channel.send(compact_json(value) + "\n"); };
  const std::shared_ptr<GlDevice> device = open_gl_device(engines.device);
  say(encode(first_trap == 0 ? gl::measure_builtins(*device) : std::vector<gl::BuiltinError>()));
  for (std::size_t i = first_trap; i < gl::known_traps().size(); ++i)
    say(encode(gl::try_trap(*device, i)));
  return held;
}

DriverFacts probe_driver(const std::string& device, double timeout) {
  DriverFacts facts{.traps = gl::known_traps()};
  for (std::size_t next = 0; next < facts.traps.size();) {
    std::vector<std::string> command = own_command({"probe", fmt::format("--first={}", next)});
    if (!device.empty()) command.push_back("--device=" + device);
    fuzz::Process process({.command = command});
    const auto receive = [&] {
      return process.channel().receive_line([&, waited = Stopwatch()] {
        if (waited.seconds() > timeout) process.interrupt();
      });
    };

    std::optional<std::string> line = receive();
    if (!line) throw DeviceError("the driver's probe died: " + process.end());
    if (next == 0) facts.builtins = decode<std::vector<gl::BuiltinError>>(parse_json(*line));
    while (line && next < facts.traps.size()) {
      gl::TrapResult& trap = facts.traps[next++];
      line = receive();
      trap = line ? decode<gl::TrapResult>(parse_json(*line))
                  : gl::TrapResult{trap.name, "a crash or a hang: " + process.end(), trap.wanted,
                                   true};
    }
  }
  return facts;
}

}  // namespace lockstep::cli
