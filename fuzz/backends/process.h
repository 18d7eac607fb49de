#pragma once

#include <sys/types.h>

#include <chrono>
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

  /// It receives from `replies`, if that is given, and otherwise from the socket too.
  explicit Channel(Descriptor socket, std::optional<Descriptor> replies = {})
      : socket_(std::move(socket)), replies_(std::move(replies)) {}

  /// False if the other end has gone.
  bool send(std::string_view bytes);
  /// Each gives nothing if the other end has gone. A line above `max_length` is cut off there.
  std::optional<std::string> receive_line(const Idle& idle = {}, std::size_t max_length = SIZE_MAX);
  std::optional<std::string> receive(std::size_t count, const Idle& idle = {});
  /// What has arrived and not been taken. It does not wait.
  std::string_view pending();

 private:
  int source() const { return (replies_ ? *replies_ : socket_).number(); }
  bool is_readable(int milliseconds) const;
  bool read_more(const Idle& idle);

  Descriptor socket_;
  std::optional<Descriptor> replies_;
  std::string buffer_;
};

/// A child that is started by exec, since forking hangs drivers that have threads. It has a process
/// group of its own, or its guard's, so Ctrl-C does not reach it. The group ends with its owner.
class Process {
 public:
  struct Options {
    std::vector<std::string> command;
    /// Becomes its descriptor 3.
    const Descriptor* shared = nullptr;
    /// For somebody else's program: it joins this process's group, and the channel is its
    /// standard output too.
    const Process* guard = nullptr;
    /// A file that its standard output and its errors are appended to.
    std::string log;
  };

  /// The child finds the channel as its standard input. Throws DeviceError.
  explicit Process(const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// An idle child leaves by itself, once its driver has saved its caches or its browser has
  /// closed.
  ~Process() { end(std::chrono::seconds(is_guest_ ? 4 : 5)); }

  Channel& channel() { return *channel_; }
  bool has_ended() const noexcept;
  /// As Ctrl-C would.
  void interrupt() const;
  /// Closes the channel, kills it if it has not left within `grace`, and says how it ended:
  /// `Segmentation fault`, `exit status 1`.
  std::string end(std::chrono::milliseconds grace = std::chrono::milliseconds(200)) noexcept;

 private:
  std::optional<Channel> channel_;
  pid_t id_ = 0;
  bool is_guest_;
};

}  // namespace lockstep::fuzz
