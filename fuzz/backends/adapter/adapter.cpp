#include "fuzz/backends/adapter/adapter.h"

#include "common/base/text.h"
#include "common/formats/element_format.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

constexpr std::string_view digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto digit_values = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::size_t i = 0; i < digits.size(); ++i)
    values[static_cast<unsigned char>(digits[i])] = static_cast<std::int8_t>(i);
  return values;
}();

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    const std::uint64_t bits = unsigned_from(group, true) << 8 * (3 - group.size());
    for (std::size_t i = 0; i < 4; ++i)
      text += i <= group.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char letter : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::int8_t digit = digit_values[static_cast<unsigned char>(letter)];
    require(digit >= 0, "the data is not base64");
    bits = bits << 6 | static_cast<std::uint8_t>(digit);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

Refusal refusal_from(const Dict& error) {
  using Reason = Refusal::Reason;
  constexpr std::array reasons{Reason::invalid, Reason::limit, Reason::unsupported, Reason::failure,
                               Reason::crash};
  return {reasons.at(index_of_name(error.at("kind"),
                                   {"invalid", "limit", "unsupported", "failure", "crash"})),
          error.at("message").as_string()};
}

Adapter::Adapter(std::string command, Dict given, const Backends& others)
    : command_(std::move(command)), settings_(std::move(given)) {
  within("--set", [&] { declared_.settings_from(settings_); });
  std::string& name = declared_.info.name;
  const std::string stem = name;
  for (int number = 2; std::ranges::count(others, name, &Backend::name) > 0; ++number)
    name = fmt::format("{} {}", stem, number);
}

Declaration Adapter::start() {
  try {
    guard_.emplace(Process::Options{{"/bin/sh", "-c", "read -r line; kill -s KILL 0"}});
    process_.emplace(Process::Options{.command = {"/bin/sh", "-c", command_}, .guard = &*guard_});
    return Declaration(exchange({{"call", "hello"}, {"lockstep_protocol", outside_protocol}}, 0));
  } catch (const Error& error) {
    throw DeviceError(fmt::format(
        "exec:{} could not start: {}; if no message above says why, run that command by hand",
        printable(command_), error.what()));
  }
}

Adapter& Adapter::running() {
  if (!is_running()) start();
  return *this;
}

Dict Adapter::settings_for(const Case& test_case) const {
  try {
    return declared_.settings_from(settings_.overlaid(test_case.settings));
  } catch (const InvalidArgument& error) {
    throw Refused(Refusal::Reason::unsupported, error.what());  // It may be another adapter's case.
  }
}

Dict Adapter::ask(const Dict& request, std::int64_t data_bytes, std::string_view raw) {
  // Before and after: to take no stray line for a reply, and to blame the call that caused it.
  expect_silence();
  Dict reply = exchange(request, data_bytes, raw);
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

Dict Adapter::exchange(const Dict& request, std::int64_t data_bytes, std::string_view raw) {
  Channel& channel = process_->channel();
  channel.send(compact_json(request) + "\n");
  channel.send(raw);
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
