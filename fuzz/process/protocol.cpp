#include "fuzz/process/protocol.h"

#include <sys/mman.h>
#include <unistd.h>

#include <lockstep/error.h>
#include <lockstep/npy.h>

#include "common/json/json.h"
#include "fuzz/case/case_json.h"

namespace lockstep::fuzz {

bool send(Channel& channel, const Message& message) {
  Dict head{{"body", message.body}};
  std::string files;
  if (message.program) {
    Case program = *message.program;
    List lengths;
    for (Input& input : program.inputs) {
      const std::size_t before = files.size();
      if (const auto* listed = std::get_if<HostTensor>(&input.source)) {
        files += encode_npy(*listed);
        input.source = Fill{};
      }
      lengths.emplace_back(files.size() - before);
    }
    head.set("case", case_to_json(program));
    head.set("lengths", lengths);
  }
  return channel.send(compact_json(head) + "\n") && channel.send(files);
}

std::optional<Message> receive(Channel& channel, const Channel::Idle& idle) {
  const std::optional<std::string> line = channel.receive_line(idle);
  if (!line) return std::nullopt;
  const Dict head = parse_json(*line).as_dict();
  Message message{head.at("body").as_dict()};
  if (head.find("case") == nullptr) return message;

  auto input = message.program.emplace(case_from_json(head.at("case"))).inputs.begin();
  for (const Value& length : head.at("lengths").as_list()) {
    const std::optional<std::string> file = channel.receive(length.as_integer(), idle);
    if (!file) return std::nullopt;
    if (!file->empty()) input->source = decode_npy(*file);
    ++input;
  }
  return message;
}

std::shared_ptr<Beacon> Beacon::in(const Descriptor& file) {
  void* memory =
      ftruncate(file.number(), sizeof(Beacon)) == 0
          ? mmap(nullptr, sizeof(Beacon), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0)
          : MAP_FAILED;
  if (memory == MAP_FAILED) throw DeviceError("cannot share memory with a worker");
  return {static_cast<Beacon*>(memory), [](Beacon* beacon) { munmap(beacon, sizeof(Beacon)); }};
}

}  // namespace lockstep::fuzz
