#include "fuzz/backends/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/base/text.h"

namespace lockstep::fuzz {

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0)
    throw DeviceError(fmt::format("cannot set up a worker: {}", std::strerror(errno)));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool Channel::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

bool Channel::is_readable(int milliseconds) const {
  pollfd watched{source(), POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

std::string_view Channel::pending() {
  if (is_readable(0)) read_more({});
  return buffer_;
}

bool Channel::read_more(const Idle& idle) {
  constexpr int idle_milliseconds = 50;
  while (!is_readable(idle ? idle_milliseconds : -1)) {
    if (idle) idle();
  }
  std::array<char, 1 << 16> block;
  const ssize_t count = read(source(), block.data(), block.size());
  if (count > 0) buffer_.append(block.data(), count);
  return count > 0;
}

std::optional<std::string> Channel::receive_line(const Idle& idle, std::size_t max_length) {
  std::size_t end = 0;
  for (std::size_t searched = 0; (end = buffer_.find('\n', searched)) == std::string::npos;) {
    searched = buffer_.size();
    if (searched > max_length) return receive(max_length);
    if (!read_more(idle)) return std::nullopt;
  }
  return receive(end + 1);
}

std::optional<std::string> Channel::receive(std::size_t count, const Idle& idle) {
  while (buffer_.size() < count) {
    if (!read_more(idle)) return std::nullopt;
  }
  std::string bytes = std::exchange(buffer_, buffer_.substr(count));
  bytes.resize(count);
  return bytes;
}

Process::Process(const Options& options) : is_guest_(options.guard != nullptr) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  Descriptor own_end(ends[0]);
  const Descriptor childs_end(ends[1]);
  // Not the same socket: a program that makes its output non-blocking would do so to its input too.
  std::optional<Descriptor> replies;
  std::optional<Descriptor> childs_output;
  if (is_guest_) {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) ends = {-1, -1};
    replies.emplace(ends[0]);
    childs_output.emplace(ends[1]);
  }
  channel_.emplace(std::move(own_end), std::move(replies));

  // Before glibc 2.29, a descriptor that is 3 already would stay marked to close on exec.
  std::optional<Descriptor> shared;
  if (options.shared != nullptr)
    shared.emplace(fcntl(options.shared->number(), F_DUPFD_CLOEXEC, 4));

  std::vector<std::string> words = options.command;
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, childs_end.number(), STDIN_FILENO);
  if (shared) posix_spawn_file_actions_adddup2(&actions, shared->number(), 3);
  if (childs_output)
    posix_spawn_file_actions_adddup2(&actions, childs_output->number(), STDOUT_FILENO);
  if (!options.log.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, options.log.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND, 0666);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, is_guest_ ? options.guard->id_ : 0);
  const int error = posix_spawn(&id_, pointers[0], &actions, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw DeviceError(fmt::format("cannot start {}: {}", quote(words[0]), std::strerror(error)));
}

bool Process::has_ended() const noexcept {
  siginfo_t ending{};
  waitid(P_PID, id_, &ending, WEXITED | WNOHANG | WNOWAIT);
  return ending.si_pid != 0;
}

void Process::interrupt() const {
  if (id_ != 0) kill(id_, SIGINT);
}

std::string Process::end(std::chrono::milliseconds grace) noexcept {
  if (id_ == 0) return "";
  channel_.reset();
  for (int waits = 0; waits < grace.count() && !has_ended(); ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  kill(is_guest_ ? id_ : -id_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace lockstep::fuzz
