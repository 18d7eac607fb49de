#include "fuzz/backends/adapter/adapter.h"

#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/backends/adapter/declaration.h"

namespace lockstep::fuzz {

Refusal refusal_from(const Dict& error) {
  using Reason = Refusal::Reason;
  constexpr std::array reasons{Reason::invalid, Reason::limit, Reason::unsupported, Reason::failure,
                               Reason::crash};
  return {reasons.at(index_of_name(error.at("kind"),
                                   {"invalid", "limit", "unsupported", "failure", "crash"})),
          error.at("message").as_string()};
}

Dict Adapter::start() {
  guard_.emplace(Process::Options{{"/bin/sh", "-c", "read -r line; kill -s KILL 0"}});
  process_.emplace(Process::Options{.command = {"/bin/sh", "-c", command_}, .guard = &*guard_});
  return exchange({{"call", "hello"}, {"lockstep_protocol", outside_protocol}}, 0);
}

Dict Adapter::ask(const Dict& request, std::int64_t data_bytes) {
  // Before and after: to take no stray line for a reply, and to blame the call that caused it.
  expect_silence();
  Dict reply = exchange(request, data_bytes);
  expect_silence();
  return reply;
}

void Adapter::read_reply(const Dict& request, const std::function<void()>& read) {
  try {
    read();
  } catch (const InvalidArgument& error) {
    give_up(fmt::format("the adapter's reply to {} is garbled: {}", request.at("call").as_string(),
                        error.what()));
  }
}

void Adapter::expect_silence() {
  const std::string_view surplus = process_.value().channel().pending();
  if (!surplus.empty())
    give_up("the adapter said more than its reply: " +
            quote(surplus.substr(0, surplus.find('\n'))));
}

Dict Adapter::exchange(const Dict& request, std::int64_t data_bytes) {
  Channel& channel = process_->channel();
  channel.send(compact_json(request) + "\n");
  // A child of it may keep its output open.
  const auto watch = [&] {
    if (process_->has_ended()) give_up("the adapter died: " + process_->end());
  };
  const std::optional<std::string> line = channel.receive_line(watch, 8 * data_bytes + (16 << 20));
  if (!line) give_up("the adapter died: " + process_->end());
  try {
    return parse_json(*line).as_dict();
  } catch (const InvalidArgument&) {
    give_up("the adapter's reply is not a JSON object: " +
            quote(line->substr(0, line->find('\n'))));
  }
}

void Adapter::give_up(const std::string& cause) {
  if (process_) process_->end();
  process_.reset();
  guard_.reset();
  throw Refused(Refusal::Reason::crash, cause);
}

}  // namespace lockstep::fuzz
