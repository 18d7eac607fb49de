#include "fuzz/case/case.h"

#include <set>

#include "common/base/text.h"
#include "common/formats/json.h"
#include "common/tensor/read_only.h"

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

Label Case::label_of(std::int64_t step) const {
  if (step == 0 || step > std::ssize(graph.steps())) return {0, model ? "model" : "input"};
  const Step& found = graph.steps()[step - 1];
  if (labels && labels->contains(found.name)) return labels->at(found.name);
  return {step, found.op, found.source ? found.source->node : ""};
}

Case Case::with(std::vector<Input> inputs, std::vector<Step> steps) const {
  Case edited{
      name, note, settings, {std::move(inputs), std::move(steps), graph.outputs(), graph.ops()}};
  if (hides_values()) edited.graph.add_final_outputs();
  edited.expect.error = edited.graph.invalid_step() != 0;
  return edited;
}

Case Case::exposed() const {
  Case open = *this;
  if (!hides_values()) return open;
  open.graph = {graph.inputs(), graph.steps(), {}, graph.ops()};
  open.expect = {expect.answers, expect.error};
  return open;
}

Case Case::uncompiled() const {
  Case eager = *this;
  eager.settings.set(compile_setting, false);
  for (auto& [engine, paths] : eager.expect.paths) std::erase_if(paths, is_pass);
  return eager;
}

Case Case::compiled() const {
  Case whole{name, note, settings, graph, {.paths = expect.paths}, is_network};
  whole.settings.set(compile_setting, true);
  if (!hides_values()) whole.graph.add_final_outputs();
  for (auto& [engine, paths] : whole.expect.paths) std::erase_if(paths, std::not_fn(is_pass));
  for (const auto& [value, answer] : expect.answers) {
    if (std::ranges::count(whole.graph.outputs(), graph.id_of(value)) > 0)
      whole.expect.answers.emplace(value, answer);
  }
  return whole;
}

Case Case::prefix(std::size_t count) const {
  if (count >= graph.steps().size()) return *this;
  const auto first = std::span(graph.steps()).first(count);
  Case start = with(graph.inputs(), {first.begin(), first.end()});
  for (const auto& answer : expect.answers) {
    if (std::cmp_less_equal(graph.maker_of(graph.id_of(answer.first)), count))
      start.expect.answers.insert(answer);
  }
  return start;
}

Case Case::after(const Case& earlier) const {
  const auto moved = [&](Id id) { return id == Graph::none ? id : id + graph.value_count(); };
  std::vector<Input> inputs = earlier.graph.inputs();
  std::vector<Step> steps = earlier.graph.steps();
  for (Input& input : inputs) {
    input.name = "earlier_" + input.name;
    input.id = moved(input.id);
  }
  for (Step& step : steps) {
    if (step.computes()) step.name = "earlier_" + step.name;
    step.result = moved(step.result);
    for (Id& operand : step.operands) operand = moved(operand);
  }
  inputs.insert(inputs.end(), graph.inputs().begin(), graph.inputs().end());
  steps.insert(steps.end(), graph.steps().begin(), graph.steps().end());
  return with(std::move(inputs), std::move(steps));
}

Case Case::part(const Region& region, const std::function<Input(Id)>& input_for) const {
  std::vector<Input> inputs;
  std::vector<Step> steps;
  std::set<Id> known{Graph::none};
  for (const std::int64_t number : region) {
    const Step& step = steps.emplace_back(graph.steps().at(number - 1));
    known.insert(step.result);
    for (const Id operand : step.operands) {
      if (!known.insert(operand).second) continue;
      Input& input = inputs.emplace_back(input_for(operand));
      input.name = graph.name_of(operand);
      input.id = operand;
    }
  }
  Case cut{name, note, settings, {std::move(inputs), std::move(steps), {}, graph.ops()}};
  if (region.size() > 1) cut.graph.add_final_outputs();
  return cut;
}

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
    const Listed values = input->values();
    digest.add(values->bytes());
    drop_pages(*values);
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
