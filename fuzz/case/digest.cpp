#include "fuzz/case/digest.h"

#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

/// FNV-1a, which is the same on every platform.
class Digest {
 public:
  void add(std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes)
      state_ = (state_ ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  }
  void add(const std::string& text) {
    add(std::as_bytes(std::span(text.c_str(), text.size() + 1)));
  }
  void add(const Dict& members) { add(compact_json(sorted(members))); }

  std::string text() const { return fmt::format("{:016x}", state_); }

 private:
  std::uint64_t state_ = 0xcbf29ce484222325;
};

/// A model with each member stated, in one order, so that leaving out a default changes nothing.
Dict in_full(const Dict& model) {
  const Dict blank_node{{"op", ""}, {"in", List()}, {"out", List()}, {"attrs", Dict()}};
  Dict full =
      Dict{{"file", ""},          {"opset", 0},      {"nodes", List()},  {"outputs", List()},
           {"constants", List()}, {"types", Dict()}, {"dynamic", Dict()}}
          .overlaid(model);
  full.set("nodes", collect<Value>(full.at("nodes").as_list(), [&](const Value& node) {
             return blank_node.overlaid(node.as_dict());
           }));
  for (const char* key : {"types", "dynamic"}) full.set(key, sorted(full.at(key).as_dict()));
  return full;
}

}  // namespace

Dict sorted(const Dict& members) {
  std::vector<Dict::Entry> entries(members.begin(), members.end());
  std::ranges::sort(entries, {}, &Dict::Entry::first);
  return Dict(std::move(entries));
}

std::string digest_of(const Case& test_case) {
  const Graph& graph = test_case.graph;
  const auto names_of = [&](const std::vector<Id>& values) {
    return join(collect<std::string>(
        values, [&](Id id) { return id == Graph::none ? "" : graph.name_of(id); }));
  };
  Digest digest;
  digest.add(test_case.settings);
  if (test_case.has_nodes()) digest.add(compact_json(in_full(test_case.model->json)));
  ByName<const Input*> inputs;
  for (const Input& input : graph.inputs()) inputs[input.name] = &input;
  for (const auto& [name, input] : inputs) {
    digest.add(name + to_string(input->spec));
    digest.add(input->values()->bytes());
  }
  for (const Step& step : graph.steps()) {
    digest.add(fmt::format("{}={}({})", step.name, step.op, names_of(step.operands)));
    digest.add(step.attributes);
  }
  return digest.text();
}

std::string digest_of(std::string_view bytes) {
  Digest digest;
  digest.add(std::as_bytes(std::span(bytes)));
  return digest.text();
}

}  // namespace lockstep::fuzz
