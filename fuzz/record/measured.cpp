#include "fuzz/record/measured.h"

#include "common/base/text.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

Dict sorted(const Dict& members) {
  std::vector<Dict::Entry> entries(members.begin(), members.end());
  std::ranges::sort(entries, {}, &Dict::Entry::first);
  return Dict(std::move(entries));
}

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

}  // namespace

const EngineRecord* Baseline::find(std::string_view engine) const {
  const auto found = std::ranges::find(engines, engine, &EngineRecord::name);
  return found == engines.end() ? nullptr : &*found;
}

void Baseline::sort() {
  std::ranges::stable_sort(engines, {}, &EngineRecord::name);
  for (EngineRecord& engine : engines) {
    engine.settings = sorted(engine.settings);
    std::ranges::stable_sort(engine.cases, {}, &CaseRecord::key);
    engine.cases.erase(std::ranges::unique(engine.cases, {}, &CaseRecord::key).begin(),
                       engine.cases.end());
  }
}

ErrorSize rounded(const ErrorSize& error) {
  const auto four_digits = [](double value) {
    return std::strtod(fmt::format("{:.4g}", value).c_str(), nullptr);
  };
  return {four_digits(error.ulps), four_digits(error.absolute), four_digits(error.share)};
}

std::string digest_of(const Case& test_case) {
  const Graph& graph = test_case.graph;
  const auto names_of = [&](const std::vector<Id>& values) {
    return join(collect<std::string>(
        values, [&](Id id) { return id == Graph::none ? "" : graph.name_of(id); }));
  };
  Digest digest;
  digest.add(test_case.settings);
  if (test_case.has_nodes()) digest.add(compact_json(encode(test_case.model)));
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

std::vector<StepMeasure> steps_to_record(const Graph& graph, std::vector<StepMeasure> steps) {
  for (StepMeasure& measure : steps) {
    measure.error = rounded(measure.error);
    if (graph.steps().empty()) continue;
    for (const Id id : graph.steps().at(measure.step - 1).operands) {
      if (id != Graph::none && graph.maker_of(id) > 0) measure.uses.push_back(graph.maker_of(id));
    }
  }
  return steps;
}

}  // namespace lockstep::fuzz
