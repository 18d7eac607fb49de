#include "fuzz/outside/adapter.h"

#include "common/json/json.h"
#include "common/text.h"
#include "fuzz/outside/declaration.h"

namespace lockstep::fuzz {

Dict Adapter::start() {
  process_.emplace(Process::Options{.command = {"/bin/sh", "-c", command_}, .is_guest = true});
  return ask({{"call", "hello"}, {"lockstep_protocol", outside_protocol}});
}

Dict Adapter::ask(const Dict& request, std::int64_t data_bytes) {
  Channel& channel = process_.value().channel();
  channel.send(compact_json(request) + "\n");
  const std::optional<std::string> line = channel.receive_line({}, 8 * data_bytes + (16 << 20));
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
  throw AdapterLost(cause);
}

}  // namespace lockstep::fuzz
