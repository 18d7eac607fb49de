#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace lockstep::fuzz {

/// The owner of a file descriptor.
class Descriptor {
 public:
  /// Throws DeviceError, with `errno`, for -1.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// One end of a stream of lines.
class Channel {
 public:
  /// Called now and then while the other end is silent. It may throw, to give up.
  using Idle = std::function<void()>;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// False if the other end has gone.
  bool send(std::string_view bytes);
  /// Each gives nothing if the other end has gone.
  std::optional<std::string> receive_line(const Idle& idle = {});
  std::optional<std::string> receive(std::size_t count, const Idle& idle = {});

 private:
  bool read_more(const Idle& idle);

  Descriptor socket_;
  std::string buffer_;
};

/// A child that is started by exec, since forking hangs drivers that have threads. It has a process
/// group of its own, so Ctrl-C does not reach it, and nothing that it starts outlives this object.
class Process {
 public:
  struct Options {
    std::vector<std::string> command;
    /// Becomes its descriptor 3.
    const Descriptor* shared = nullptr;
  };

  /// The child finds the channel as its standard input. Throws DeviceError.
  explicit Process(const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  Channel& channel() { return *channel_; }
  /// Kills it if it still runs, and says how it ended: `Segmentation fault`, `exit status 1`.
  std::string end() noexcept;

 private:
  std::optional<Channel> channel_;
  pid_t id_ = 0;
};

}  // namespace lockstep::fuzz
