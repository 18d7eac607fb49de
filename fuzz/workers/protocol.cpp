#include "fuzz/workers/protocol.h"

#include <sys/mman.h>
#include <unistd.h>

#include <lockstep/npy.h>

#include "common/formats/json.h"
#include "fuzz/case/case_files.h"

namespace lockstep::fuzz {

bool send(Channel& channel, const Message& message) {
  Dict head{{"body", message.body}};
  std::string files;
  std::vector<Dict::Entry> lengths;
  const InputFiler filer = [&](const std::string& name, const HostTensor& values) {
    const std::string file = encode_npy(values);
    files += file;
    lengths.emplace_back(name, file.size());
    return Dict{{"fill", 0}};
  };
  if (const std::optional<Case>& test_case = message.test_case) {
    head.set("case", case_to_json(*test_case, filer));
    head.set("is_network", test_case->is_network);
  }
  head.set("lengths", Dict(std::move(lengths)));
  return channel.send(compact_json(head) + "\n") && channel.send(files);
}

std::optional<Message> receive(Channel& channel, const Channel::Idle& idle) {
  const std::optional<std::string> line = channel.receive_line(idle);
  if (!line) return std::nullopt;
  const Value json = parse_json(*line);
  const Dict& head = json.as_dict();
  Message message{head.at("body").as_dict()};
  if (head.find("case") == nullptr) return message;

  Graph& graph = message.test_case.emplace(case_from_json(head.at("case"))).graph;
  message.test_case->is_network = head.at("is_network").as_bool();
  std::vector<Input> inputs = graph.inputs();
  for (const auto& [name, length] : head.at("lengths").as_dict()) {
    const std::optional<std::string> file = channel.receive(length.as_integer(), idle);
    if (!file) return std::nullopt;
    inputs.at(graph.id_of(name)).source = std::make_shared<const HostTensor>(decode_npy(*file));
  }
  graph = {inputs, graph.steps(), graph.outputs()};
  if (auto& model = message.test_case->model)
    model = std::make_shared<StatedModel>(StatedModel{model->json, inputs});
  return message;
}

std::shared_ptr<Heartbeat> Heartbeat::in(const Descriptor& file) {
  void* memory =
      ftruncate(file.number(), sizeof(Heartbeat)) == 0
          ? mmap(nullptr, sizeof(Heartbeat), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0)
          : MAP_FAILED;
  if (memory == MAP_FAILED) throw DeviceError("cannot share memory with a worker");
  return {static_cast<Heartbeat*>(memory),
          [](Heartbeat* heartbeat) { munmap(heartbeat, sizeof(Heartbeat)); }};
}

}  // namespace lockstep::fuzz
